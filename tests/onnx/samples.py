"""Writes the fuzzer's seeds, which the C tests also truncate and load with allocations failing."""

from pathlib import Path

import onnx
from harness import parse

SEEDS = Path(__file__).parents[1] / "fuzz/seeds/onnx"

# Branches on a shape and on values, one inside another, and a length that depends on values.
BRANCHES = """
g (float[n] x) => (float[?] y, int64[?] counted) <float zero = {0}, int64 one = {1}> {
    size = Size(x)
    is_long = Greater(size, one)
    doubled = Add(x, x)
    total = ReduceSum<keepdims = 0>(x)
    is_positive = Greater(total, zero)
    y = If(is_positive) <
        then_branch = a () => (float[?] p) {
            p = If(is_long) <
                then_branch = c () => (float[?] q) { q = Concat<axis = 0>(doubled, x) },
                else_branch = d () => (float[?] r) { r = Neg(doubled) }>
        },
        else_branch = b () => (float[?] s) <float[1] k = {7}> { s = Identity(k) }>
    limit = Cast<to = 7>(total)
    up = Range(one, limit, one)
    down = Neg(up)
    counted = Sub(up, down)
}"""

# Nested calls, attributes that are passed on or have defaults, and an input that is left out.
FUNCTIONS = """
g (float[n, 3] x) => (float[n, 3] y) {
    a = local.outer<slope = 0.5>(x)
    y = local.inner(a)
}
<domain: "local", opset_import: ["": 18, "local": 1]>
outer <slope> (a, top) => (b) {
    x = local.inner<leak: float = @slope>(a)
    low = Constant<value_float = -0.25>()
    b = Clip(x, low, top)
}
<domain: "local", opset_import: ["": 18]>
inner <leak: float = 0.125> (x) => (y) { y = LeakyRelu<alpha: float = @leak>(x) }"""

NETWORK = """
g (float[batch, 1, 4, width] x) => (float[batch, 2] y)
    <float16[2, 1, 1, 2] half = {15360, 48128, 14336, 1}, float[2] b = {0.5, -1},
     float[2] v = {1, 2}, double[2, 2] wide = {1, 2, 3, 4}, float[4] twice = {1, 1, 2, 2},
     int64[1] minus = {-1}, int64[1] first = {0}, int64[1] second = {1}> {
    w = Cast<to = 1>(half)
    c = Conv<auto_pad = "SAME_UPPER">(x, w, b)
    n = BatchNormalization(c, v, b, b, v)
    gate = Sigmoid(n)
    a = Mul(n, gate)
    r = Resize<mode = "cubic">(a, , twice)
    p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
    m = GlobalAveragePool(p)
    shape = Shape(m)
    rows = Slice(shape, first, second)
    flat = Concat<axis = 0>(rows, minus)
    f = Reshape(m, flat)
    k = Cast<to = 1>(wide)
    s = Gemm<transB = 1>(f, k, b)
    y = Softmax(s)
}"""

BOXES = """
g (float[1, n, 4] x) => (float[1, ?, 4] y) <int64[1] most = {5}, float[1] iou = {0.3},
                                           int64 two = {2}, int64[1] last = {2}> {
    sums = ReduceMean(x, last)
    scores = Transpose<perm = [0, 2, 1]>(sums)
    kept = NonMaxSuppression(x, scores, most, iou)
    boxes = Gather<axis = 1>(kept, two)
    y = Gather<axis = 1>(x, boxes)
}"""

if __name__ == "__main__":
    SEEDS.mkdir(exist_ok=True)
    models = {"branches": BRANCHES, "functions": FUNCTIONS, "network": NETWORK, "boxes": BOXES}
    for name, text in models.items():
        onnx.save(parse(text), SEEDS / f"{name}.onnx")
