"""Writes the fuzzer's seeds for float64, the rarer windows, and ai.onnx.ml."""

import onnx
import onnx.parser
from harness import parse
from samples import SEEDS

# What is left after the float32 part is taken away shows the low bits.
WIDE = """
g (float[n, 3] x) => (float[n, 2] low, int64[n, n] whole, int64[n, 1] best)
    <double[3, 2] w = {0.1, 2, -3, 0.4, 5, 0.6}, double power = {0.7}, int64[1] last = {1}> {
    d = Cast<to = 11>(x)
    p = MatMul(d, w)
    size = Abs(p)
    raised = Pow(size, power)
    mean = ReduceMean(raised, last)
    q = Div(p, mean)
    rounded = Cast<to = 1>(q)
    back = Cast<to = 11>(rounded)
    rest = Sub(q, back)
    low = Cast<to = 1>(rest)
    best = ArgMax<axis = 1>(q)
    i = Cast<to = 7>(p)
    whole = Gemm<transB = 1>(i, i)
}"""

VOLUMES = """
g (float[1, 1, n, 2, 2] x) => (float[1, 1, ?, 2, 2] y, int64[1, 1, ?, 2, 2] at, float[1] m)
    <float[1, 1, 3, 1, 1] w = {0.3, -1, 2}, float[1] one = {1}> {
    c = ConvTranspose<strides = [2, 1, 1]>(x, w)
    b, m, v = BatchNormalization<training_mode = 1>(c, one, one, one, one)
    y, at = MaxPool<kernel_shape = [2, 2, 1], pads = [1, 1, 0, 0, 0, 0]>(b)
}"""

TREES = """
<ir_version: 9, opset_import: ["": 18, "ai.onnx.ml": 3]>
g (float[n, 2] x) => (int64[n] label, float[n, 2] scores) {
    s = ai.onnx.ml.Scaler<offset = [0.5], scale = [2.0, 3.0]>(x)
    u = ai.onnx.ml.Normalizer<norm = "L2">(s)
    r = ai.onnx.ml.LinearRegressor<targets = 2, coefficients = [1.0, -0.3, 0.7, 1.0]>(u)
    label, scores = ai.onnx.ml.TreeEnsembleClassifier<
        nodes_treeids = [0, 0, 0, 1], nodes_nodeids = [0, 2, 1, 0], nodes_featureids = [1, 0, 0, 0],
        nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF", "LEAF"], nodes_values = [0.1, 0.0, 0.0, 0.0],
        nodes_truenodeids = [1, 0, 0, 0], nodes_falsenodeids = [2, 0, 0, 0],
        class_treeids = [0, 0, 1], class_nodeids = [1, 2, 0], class_ids = [0, 0, 0],
        class_weights = [-0.7, 0.9, 0.1], classlabels_int64s = [4, 8],
        post_transform = "LOGISTIC">(r)
}"""

MEMBERS = """
<ir_version: 9, opset_import: ["": 18, "ai.onnx.ml": 5]>
g (float[n, 2] x) => (float[n, 1] y) {
    whole = Round(x)
    y = ai.onnx.ml.TreeEnsemble<
        n_targets = 1, tree_roots = [0, 1], aggregate_function = 0, nodes_featureids = [0, 1],
        nodes_modes = uint8[2] {6, 1}, nodes_splits = float[2] {0, 0.5},
        membership_values = float[2] {1, -1},
        nodes_truenodeids = [1, 0], nodes_trueleafs = [0, 1],
        nodes_falsenodeids = [2, 1], nodes_falseleafs = [1, 1],
        leaf_targetids = [0, 0, 0], leaf_weights = float[3] {0.1, 0.2, 0.7}>(whole)
}"""

if __name__ == "__main__":
    for name, text in {"wide": WIDE, "volumes": VOLUMES}.items():
        onnx.save(parse(text), SEEDS / f"{name}.onnx")
    for name, text in {"trees": TREES, "members": MEMBERS}.items():
        onnx.save(onnx.parser.parse_model(text), SEEDS / f"{name}.onnx")
