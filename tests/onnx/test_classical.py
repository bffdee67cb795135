"""The operators of ai.onnx.ml, in the forms that scikit-learn's exporter writes."""

import itertools

import numpy as np
from cases import Case, run
from harness import HOST, ModelTest, floats, in_onnx_runtime, noise
from onnx import TensorProto, helper, numpy_helper
from test_reading import one_node

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
# Halves meet the thresholds exactly, and there are rows for more than one block.
ROWS = np.rint(noise(150, 4) * 2) / 2
WITH_GAPS = np.where(noise(150, 4, 1)[..., 0] > 1, np.nan, ROWS)


def ml_node(operator, x, constants=(), version=3, **attributes):
    model, inputs = one_node(operator, [x], constants, domain="ai.onnx.ml", **attributes)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", version))
    if operator.endswith("Classifier"):
        model.graph.node[0].output.append("scores")
        model.graph.output.append(helper.make_empty_tensor_value_info("scores"))
    return model, inputs


def forest(prefix, targets, least_weight=-1):
    """Five full trees of 15 nodes, whose ids are not their places."""
    random = np.random.default_rng(len(targets))
    nodes = list(itertools.product(range(5), [0, *random.permutation(14) + 1]))
    votes = [(tree, i, target) for tree, i in nodes if i >= 7 for target in targets]
    lists = {
        "nodes_treeids": [tree for tree, _ in nodes],
        "nodes_nodeids": [i for _, i in nodes],
        "nodes_modes": [random.choice(MODES) if i < 7 else "LEAF" for _, i in nodes],
        "nodes_truenodeids": [2 * i + 1 if i < 7 else 0 for _, i in nodes],
        "nodes_falsenodeids": [2 * i + 2 if i < 7 else 0 for _, i in nodes],
        "nodes_featureids": random.integers(0, 4, len(nodes)),
        "nodes_values": random.integers(-2, 3, len(nodes)) / 2,
        "nodes_missing_value_tracks_true": random.integers(0, 2, len(nodes)),
        f"{prefix}_treeids": [vote[0] for vote in votes],
        f"{prefix}_nodeids": [vote[1] for vote in votes],
        f"{prefix}_ids": [vote[2] for vote in votes],
        f"{prefix}_weights": random.uniform(least_weight, 1, len(votes)) / 5,
    }
    return {name: np.array(values).tolist() for name, values in lists.items()}


def indexed_trees(dtype, **changes):
    """Two trees for TreeEnsemble, with two sets of members."""
    tensors = {
        "nodes_modes": np.array([0, 6, 6, 3], np.uint8),
        "nodes_splits": np.array([0.5, 0, 0, -0.5], dtype),
        "membership_values": np.array([1, -1, np.nan, 0, np.nan], dtype),
        "leaf_weights": np.array([0.1, -2, 3, 0.4, 5, -0.6], dtype),
    }
    attributes = {name: numpy_helper.from_array(value) for name, value in tensors.items()} | {
        "n_targets": 2,
        "tree_roots": [0, 3],
        "nodes_featureids": [0, 1, 2, 3],
        "nodes_truenodeids": [1, 0, 2, 4],
        "nodes_trueleafs": [0, 1, 1, 1],
        "nodes_falsenodeids": [2, 1, 3, 5],
        "nodes_falseleafs": [0, 1, 1, 1],
        "leaf_targetids": [0, 1, 0, 1, 0, 1],
    }
    return ml_node("TreeEnsemble", np.rint(ROWS).astype(dtype), version=5, **attributes | changes)


class Classical(ModelTest):
    def test_preprocessing(self):
        x = np.concatenate([ROWS[:9], np.zeros((1, 4), np.float32)])
        whole, four = (x * 2).astype(np.int64), noise(4).tolist()
        self.assert_like_onnx_runtime(
            *[ml_node("Scaler", t, offset=four, scale=four[::-1]) for t in [x, x[0], whole]],
            ml_node("Scaler", x, offset=[1.0], scale=[3.0]),
            *[ml_node("Normalizer", t, norm=n) for n in ["MAX", "L1", "L2"] for t in [x, whole[0]]],
            ml_node("Binarizer", x, threshold=0.5),
            ml_node("Imputer", WITH_GAPS, imputed_value_floats=four, replaced_value_float=np.nan),
            ml_node("Imputer", x, imputed_value_floats=[7.0], replaced_value_float=0.5),
            ml_node("Imputer", whole, imputed_value_int64s=[2**40 + 1], replaced_value_int64=1),
            *[ml_node("ArrayFeatureExtractor", t, [[[3], [0]]]) for t in [x, whole[0]]],
        )

    def test_linear_models(self):
        weights = {"coefficients": noise(12).tolist(), "intercepts": noise(3).tolist()}
        classifier = weights | {"classlabels_ints": [5, -1, 9]}
        self.assert_like_onnx_runtime(
            ml_node("LinearRegressor", ROWS, targets=3, **weights),
            ml_node("LinearRegressor", ROWS[0], coefficients=noise(4).tolist()),
            *[
                ml_node("LinearClassifier", ROWS, post_transform=t, **classifier)
                for t in TRANSFORMS
            ],
        )

    def test_a_linear_classifier_with_one_score(self):
        how = {"coefficients": [1.0], "intercepts": [1.0], "classlabels_ints": [4, 8]}
        model = ml_node("LinearClassifier", floats([2], [-3]), post_transform="LOGISTIC", **how)
        scores = 1 / (1 + np.exp(floats([3, -3], [-2, 2])))
        self.assert_outputs(self.result_of(*model), [np.array([8, 4]), scores], 1e-6)

    def test_tree_regressors(self):
        trees = forest("target", [0, 2, 1]) | {"n_targets": 3, "base_values": [1.0, 2.0, 3.0]}
        self.assert_like_onnx_runtime(
            *[
                ml_node("TreeEnsembleRegressor", WITH_GAPS, aggregate_function=how, **trees)
                for how in ["SUM", "AVERAGE", "MIN", "MAX"]
            ]
        )

    def test_tree_classifiers(self):
        three = forest("class", [0, 1, 2]) | {"classlabels_int64s": [7, 3, 5]}
        two = {"classlabels_int64s": [7, 3]}
        boosted = forest("class", [0]) | two | {"base_values": [0.1], "post_transform": "LOGISTIC"}
        forms = [three | {"post_transform": t} for t in TRANSFORMS]
        forms += [boosted, forest("class", [0], least_weight=0) | two, forest("class", [0]) | two]
        self.assert_like_onnx_runtime(
            *[ml_node("TreeEnsembleClassifier", WITH_GAPS, **form) for form in forms]
        )

    def test_trees_with_sets_of_members(self):
        self.assert_like_onnx_runtime(
            indexed_trees("f4"),
            indexed_trees("f4", aggregate_function=0),
            indexed_trees("f8", aggregate_function=3),
        )

    def test_the_first_numbered_transform_is_softmax(self):
        # ONNX Runtime takes it for the logistic function, against the definition.
        powers = np.exp(in_onnx_runtime(*indexed_trees("f4"))[0])
        result = self.result_of(*indexed_trees("f4", post_transform=1))
        self.assert_outputs(result, [powers / powers.sum(1, keepdims=True)], 1e-6)

    def test_zip_map_passes_its_tensor_through(self):
        model, inputs = ml_node("ZipMap", ROWS[:2], classlabels_int64s=[1, 2, 3, 4])
        number = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
        maps = helper.make_sequence_type_proto(
            helper.make_map_type_proto(TensorProto.INT64, number)
        )
        model.graph.output[0].type.CopyFrom(maps)
        expected = [list(row.values()) for row in in_onnx_runtime(model, inputs)[0]]
        self.assert_gives(model, inputs, floats(*expected))

    def test_damaged_trees_are_refused(self):
        def changed(name, index, value):
            trees = forest("target", [0])
            trees[name][index : index + 1] = value
            return ml_node("TreeEnsembleRegressor", ROWS, n_targets=1, **trees)

        faults = [
            ("cycle", changed("nodes_truenodeids", 0, [0])),
            ("does not exist", changed("nodes_falsenodeids", 0, [99])),
            ("does not exist", changed("target_treeids", 0, [-1])),
            ("same id", changed("nodes_nodeids", 1, [0])),
            ("stand together", changed("nodes_treeids", 1, [9])),
            ("differ in length", changed("nodes_values", 0, [])),
            ("out of range", changed("target_ids", 0, [1])),
            ("out of range", changed("nodes_featureids", 0, [-1])),
            ("feature 4 is outside", changed("nodes_featureids", 0, [4])),
            ("cycle", indexed_trees("f4", nodes_trueleafs=[0, 0, 1, 1])),
            ("root does not exist", indexed_trees("f4", tree_roots=[4])),
            ("leaf does not exist", indexed_trees("f4", nodes_falsenodeids=[2, 1, 3, 6])),
            ("child does not exist", indexed_trees("f4", nodes_falsenodeids=[-1, 1, 3, 5])),
            ("members", indexed_trees("f4", membership_values=numpy_helper.from_array(floats(1)))),
            ("unsupported post_transform", indexed_trees("f4", post_transform=4)),
        ]
        with run([Case(*case) for _, case in faults], HOST) as results:
            for (words, _), result in zip(faults, results, strict=True):
                self.assertIn(words, result.problem)
