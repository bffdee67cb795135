"""Loops, sequences, shapes that depend on values, and the ports of valid but unusual files."""

import decoder_samples
import flow_samples
import numpy as np
from cases import operations_of
from harness import ModelTest, floats, noise, parse
from onnx import helper, numpy_helper

COUNTED = """
g (int64 most, bool go, float[2] x) => (float[2] y, float[?, 2] all) <float bound = {20}> {
    y, all = Loop(most, go, x) <
        body = b (int64 i, bool on, float[2] a) => (bool again, float[2] c, float[2] d) {
            turn = Cast<to = 1>(i)
            doubled = Add(a, a)
            c = Add(doubled, turn)
            d = Neg(c)
            top = ReduceMax<keepdims = 0>(c)
            again = Less(top, bound)
        }>
}"""

SLICED = """
g (float[5, 3] x) => (float[1, 3] y) <int64 five = {5}, int64[1] one = {1}, int64[1] zero = {0}> {
    start = Slice(x, zero, one)
    y = Loop(five, , start) <
        body = b (int64 i, bool go, float[1, 3] a) => (bool again, float[1, 3] c) {
            again = Identity(go)
            from = Unsqueeze(i, zero)
            to = Add(from, one)
            row = Slice(x, from, to)
            c = Mul(a, row)
        }>
}"""


class Loops(ModelTest):
    def test_nested_loops_scans_and_sequences(self):
        self.assert_like_onnx_runtime(
            (parse(flow_samples.LOOPS), {"x": noise(5)}),
            (parse(flow_samples.SCAN), {"x": noise(2, 7)}),
            (parse(flow_samples.SEQUENCES), {"x": noise(3, 4)}),
            (parse(SLICED), {"x": noise(5, 3)}),
        )

    def test_the_count_or_the_condition_ends_a_loop(self):
        settings = [(2, True), (100, True), (0, True), (-1, True), (5, False)]
        inputs = [
            {"most": np.array(n), "go": np.array(go), "x": floats(1, 2)} for n, go in settings
        ]
        self.assert_like_onnx_runtime(*[(parse(COUNTED), given) for given in inputs])

    def test_a_loop_that_never_ends_is_stopped(self):
        self.assert_refused(parse(flow_samples.ENDLESS), 'Loop "y"', "max_iterations of 1000000")

    def test_faults_name_their_cause(self):
        for old, new, cause in [
            ("int64 i, bool on, ", "bool on, int64 i, float b, ", "must have 3 inputs"),
            ("c = Add(doubled, turn)", "c = Cast<to = 7>(doubled)", "mixes"),
            ("again = Less(top, bound)", "again = Neg(top)", "output 0 of its body"),
            ("again = Less(top, bound)", "again = Less(c, bound)", "one value, not [2]"),
        ]:
            inputs = {"most": np.array(3), "go": np.array(True), "x": floats(1, 2)}
            self.assert_refused(parse(COUNTED.replace(old, new)), cause, inputs=inputs)
        for body, cause in [
            ("s = SequenceEmpty()\ny = ConcatFromSequence<axis = 0>(s)", "the sequence is empty"),
            ("s = SequenceConstruct(x)\ny = SequenceAt(s, one)", "1 is outside a sequence of 1"),
            ("s = SequenceConstruct(x)\ny = Neg(s)", "input 0 (X) must be a tensor"),
            ("y = SequenceAt(x, one)", "input 0 (input_sequence) must be a sequence"),
            ("y = SequenceConstruct(x)", 'output "y" is a sequence'),
        ]:
            model = parse(f"g (float[1] x) => (float[1] y) <int64 one = {{1}}> {{ {body} }}")
            self.assert_refused(model, cause)

    def test_splitting_into_a_sequence(self):
        text = """g (float[2, 7] x) => (float[2, ?] y) <SIZES, int64 last = {-1}> {
            parts = SplitToSequence<axis = -1>(x, sizes)
            y = SequenceAt(parts, last)
        }"""
        sizes = ["int64 sizes = {3}", "int32[3] sizes = {1, 0, 6}"]
        models = [parse(text.replace("SIZES", size)) for size in sizes]
        self.assert_like_onnx_runtime(*[(model, {"x": noise(2, 7)}) for model in models])


class Searches(ModelTest):
    def test_against_onnx_runtime(self):
        values = [np.round(noise(9, 4)), np.zeros((2, 4), "f4"), np.full((2, 4), 3, "f4")]
        self.assert_like_onnx_runtime(*[(parse(flow_samples.SEARCHES), {"x": x}) for x in values])

    def test_unique_against_numpy(self):
        text = """g (TYPE x) => (TYPE y, int64[?] first, int64[?] inverse, int64[?] counts) {
            y, first, inverse, counts = Unique AXIS (x)
        }"""
        wide = np.random.default_rng(0).integers(0, 3, (2, 50)) + 2**60
        for x, declared, axis in [
            (wide, "int64[?, ?]", 1),
            (floats(np.nan, 1, -np.inf, np.nan, 1), "float[?]", None),
            (floats(), "float[?]", None),
        ]:
            attribute = "" if axis is None else f"<axis = {axis}>"
            model = parse(text.replace("TYPE", declared).replace("AXIS", attribute))
            self.assert_gives(model, {"x": x}, *np.unique(x, True, True, True, axis))


def with_weights(text, **weights):
    model = parse(text)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


class Stages(ModelTest):
    def test_a_branch_and_what_follows_a_count_are_fused_and_profiled(self):
        model = with_weights(
            """g (float[1, 64] x) => (float[?, 64] y) <float low = {-9}> {
                turned = Transpose(w)
                total = ReduceMax<keepdims = 0>(x)
                is_high = Greater(total, low)
                a = If(is_high) <
                    then_branch = t () => (float[1, 64] p) { m = MatMul(x, turned)  p = Relu(m) },
                    else_branch = e () => (float[1, 64] q) { q = Neg(x) }>
                shape = Shape(a)
                first = NonZero(shape)
                tail = Shape<start = 1>(a)
                rows = Shape<start = 1>(first)
                wanted = Concat<axis = 0>(rows, tail)
                many = Expand(a, wanted)
                found = NonZero(many)
                picks = Gather(found, zero)
                chosen = Gather(many, picks)
                n = MatMul(chosen, turned)
                y = Sigmoid(n)
            }""",
            w=noise(64, 64) / 8,
            zero=np.array(0),
        )
        self.assert_like_onnx_runtime((model, {"x": noise(1, 64)}))
        nodes = operations_of(model)
        self.assertEqual(nodes.count("matmul"), 2)
        self.assertFalse({"relu", "sigmoid", "neg"} & set(nodes))


class Decoders(ModelTest):
    def test_against_onnx_runtime(self):
        texts = [
            decoder_samples.DECODER.replace("TWIST", t) for t in decoder_samples.TWISTS.values()
        ]
        inputs = {"x": noise(1, 2, 1, 4), "past0": noise(1, 2, 20, 4), "past1": -noise(1, 2, 20, 4)}
        self.assert_like_onnx_runtime(*[(parse(text), inputs) for text in texts])


class Ports(ModelTest):
    def test_an_initializer_that_is_an_input_can_be_overridden(self):
        model = parse(
            "g (float[2] x, float[2] b) => (float[2] y) <float[2] b = {5, 5}> { y = Add(x, b) }"
        )
        self.assert_gives(model, {"x": floats(1, 2)}, floats(6, 7))
        self.assert_gives(model, {"x": floats(1, 2), "b": floats(10, 20)}, floats(11, 22))
        self.assert_like_onnx_runtime((model, {"x": floats(1, 2), "b": floats(10, 20)}))
        self.assert_refused(
            model, '"b" must have shape [2]', inputs={"x": floats(1, 2), "b": floats(1)}
        )

    def test_an_output_listed_twice_and_an_unused_string(self):
        model, inputs = parse(flow_samples.PORTS), {"x": floats(0, 1)}
        self.assert_gives(model, inputs, floats(5, 6), floats(0, 1)[None])
        model.graph.node.append(helper.make_node("Shape", ["unused"], ["size"]))
        self.assert_refused(model, "Shape", "unsupported type string", inputs=inputs)

    def test_an_index_out_of_range_names_its_node(self):
        inputs = {"x": floats(0, 2)}
        self.assert_refused(parse(flow_samples.PORTS), 'Gather "chosen"', "index 2", inputs=inputs)
