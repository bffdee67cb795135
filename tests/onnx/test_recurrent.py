"""RNN, GRU and LSTM against ONNX Runtime."""

import itertools

import numpy as np
from harness import ModelTest, in_onnx_runtime, noise
from onnx import TensorProto, helper, numpy_helper

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(kind, times=5, batch=3, hidden=7, lengths=None, omit="", given="X", **attributes):
    """A model of one node, and its inputs: those named in `given`. The others are constants."""
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    width, random = GATES[kind] * hidden, np.random.default_rng(0)
    shapes = {
        "X": (times, batch, 6),
        "W": (directions, width, 6),
        "R": (directions, width, hidden),
        "B": (directions, 2 * width),
        "L": (batch,),
        "H": (directions, batch, hidden),
    }
    if kind == "LSTM":
        shapes |= {"C": shapes["H"], "P": (directions, 3 * hidden)}
    values = {name: random.normal(0, 0.5, shape).astype("f4") for name, shape in shapes.items()}
    values["R"] /= hidden**0.5
    values["L"] = np.array(lengths or [], np.int32)
    names = ["" if name in omit or (name == "L" and not lengths) else name for name in values]
    outputs = ["Y", "Y_h", "Y_c"][: 2 + (kind == "LSTM")]
    types = {name: helper.np_dtype_to_tensor_dtype(values[name].dtype) for name in given}
    graph = helper.make_graph(
        [helper.make_node(kind, names, outputs, hidden_size=hidden, **attributes)],
        "g",
        [helper.make_tensor_value_info(name, types[name], None) for name in given],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(values[n], n) for n in names if n and n not in given],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=9)
    return model, {name: values[name] for name in given}


def quantized(dtype, per_column, **options):
    """An LSTM as ONNX Runtime's quantizer writes it, with seeded bytes for weights."""
    model, inputs = layer("LSTM", **options)
    (node,), random = model.graph.node, np.random.default_rng(1)
    node.op_type, node.domain = "DynamicQuantizeLSTM", "com.microsoft"
    model.opset_import.append(helper.make_opsetid(node.domain, 1))
    for weights in [t for t in model.graph.initializer if t.name in "WR"]:
        directions, width, depth = weights.dims
        # ONNX Runtime's sums can saturate with larger signed weights.
        low, high, zero = (0, 256, 120) if dtype == "u1" else (-64, 64, 0)
        values = random.integers(low, high, (directions, depth, width), dtype)
        weights.CopyFrom(numpy_helper.from_array(values, weights.name))
        shape = (directions, width)[: 1 + per_column]
        terms = {
            "scale": random.uniform(1e-3, 3e-3, shape).astype("f4"),
            "zero": np.full(shape, zero, dtype),
        }
        for name, value in terms.items():
            node.input.append(weights.name + name)
            model.graph.initializer.append(numpy_helper.from_array(value, node.input[-1]))
    return model, inputs


class Quantized(ModelTest):
    """ONNX Runtime takes a state's range over part of the batch, so it gets one sequence."""

    def test_types_and_granularities(self):
        choices = itertools.product(["i1", "u1"], [False, True], ["reverse", "bidirectional"])
        self.assert_like_onnx_runtime(
            *(quantized(t, each, batch=1, hidden=19, direction=d) for t, each, d in choices),
        )

    def test_a_short_sequence(self):
        model, inputs = quantized("i1", True, batch=1, lengths=[3], omit="BHCP", clip=0.5)
        inputs["X"][3:] = 0  # ONNX Runtime leaves the times that no sequence has out of the range
        self.assert_like_onnx_runtime((model, inputs))

    def test_a_sequence_is_the_same_in_a_batch(self):
        model, inputs = quantized("u1", False, omit="HC", direction="bidirectional")
        x = inputs["X"]
        x[0, :, :2] = [-3, 3]  # gives every sequence the batch's range
        expected = [in_onnx_runtime(model, {"X": x[:, [i]]}) for i in range(3)]
        together = [np.concatenate(parts, -2) for parts in zip(*expected, strict=True)]
        self.assert_outputs(self.result_of(model, inputs), together, 2e-5)


class Recurrent(ModelTest):
    def test_directions_lengths_and_optional_inputs(self):
        choices = itertools.product(
            GATES, ["forward", "reverse", "bidirectional"], [None, [5, 1, 3]], ["", "BHCP"]
        )
        self.assert_like_onnx_runtime(
            *(layer(k, direction=d, lengths=n, omit=omit) for k, d, n, omit in choices)
        )

    def test_an_empty_sequence_gives_zeros(self):
        self.assert_like_onnx_runtime(
            *(layer(kind, direction="bidirectional", lengths=[2, 0, 4]) for kind in ["GRU", "LSTM"])
        )

    def test_weights_and_lengths_as_inputs(self):
        self.assert_like_onnx_runtime(layer("LSTM", lengths=[4, 5, 2], given="XWRBLHCP"))

    def test_options(self):
        self.assert_like_onnx_runtime(
            *(layer(kind, clip=0.4) for kind in GATES),
            layer("LSTM", input_forget=1),
            layer("GRU", linear_before_reset=1, direction="bidirectional"),
            layer("GRU", linear_before_reset=1, omit="B", clip=0.7),
        )

    def test_sizes_that_take_several_panels_groups_and_threads(self):
        self.assert_like_onnx_runtime(
            layer("LSTM", batch=1, hidden=200),
            layer("GRU", batch=2, hidden=230),
            layer("GRU", batch=101, hidden=33, direction="bidirectional"),
            layer("RNN", times=2, batch=1, hidden=1030),
            layer("LSTM", hidden=1),
        )

    def test_activations_take_their_numbers_in_turn(self):
        def lstm(names, **numbers):
            return layer("LSTM", direction="bidirectional", activations=names.split(), **numbers)

        self.assert_like_onnx_runtime(
            lstm("HardSigmoid Elu Softsign Sigmoid LeakyRelu Softplus"),
            lstm(
                "HardSigmoid ScaledTanh Affine Sigmoid ThresholdedRelu Elu",
                activation_alpha=[0.3, 1.5, 0.7, 0.1, 0.6],
                activation_beta=[0.4, 0.8, -0.2],
            ),
            layer("GRU", activations=["Softsign", "Relu"]),
            layer("RNN", activations=["LeakyRelu"], activation_alpha=[0.2]),
        )

    def test_batch_first_is_the_same_layer_transposed(self):
        """ONNX Runtime lacks this layout."""
        options = {"direction": "bidirectional", "lengths": [2, 5, 4], "given": "XHC"}
        model, inputs = layer("LSTM", **options)
        y, *last = in_onnx_runtime(model, inputs)
        turned = {name: value.swapaxes(0, 1).copy() for name, value in inputs.items()}
        result = self.result_of(layer("LSTM", layout=1, **options)[0], turned)
        expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in last)]
        self.assert_outputs(result, expected, 2e-5)

    def test_refusals(self):
        model, inputs = layer("GRU", lengths=[5, 6, 1], given="XRL")
        self.assert_refused(model, "from 0 to 5, not 6", inputs=inputs)
        self.assert_refused(model, "[1, 21, 7]", inputs=inputs | {"R": noise(1, 21, 8)})
        self.assert_refused(model, "three axes", inputs=inputs | {"X": noise(5, 6)})
        model, inputs = layer("GRU", activations=["Tanh"])
        self.assert_refused(model, "2 activations", inputs=inputs)
        self.assert_refused(layer("RNN", activations=["Swish"])[0], "Swish")
