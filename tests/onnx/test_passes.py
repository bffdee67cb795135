"""Passes whose patterns only an ONNX file can spell. tests/programs/passes.c has the others."""

from cases import operations_of
from harness import ModelTest, noise, parse

LAYER_NORM = """
g (float[4, 4] x) => (float[4, 4] y)
    <float two = {2}, float eps = {0.00001}, float[4] w = {1, -2, 3, 0.5},
     float[4] b = {0, 1, 2, 3}> {
    mean = ReduceMean<axes = [AXIS]>(x)
    d = Sub(x, mean)
    squares = Pow(d, two)
    variance = ReduceMean<axes = [AXIS]>(squares)
    padded = Add(variance, eps)
    deviation = Sqrt(padded)
    normal = Div(d, deviation)
    scaled = Mul(normal, w)
    y = Add(scaled, b)
}"""


class LayerNorm(ModelTest):
    def nodes_along(self, axis):
        model = parse(LAYER_NORM.replace("AXIS", str(axis)), opset=13)
        self.assert_like_onnx_runtime((model, {"x": noise(4, 4)}))
        return operations_of(model)

    def test_its_pieces_become_one_node(self):
        self.assertEqual(self.nodes_along(-1), ["layer_norm"])

    def test_another_axis_is_left_alone(self):
        self.assertNotIn("layer_norm", self.nodes_along(0))


class DenseBlock(ModelTest):
    def test_concatenations_that_share_their_start_and_one_that_does_not(self):
        model = parse(
            """
        g (float[2, 2, 3, 3] x) => (float[2, 8, 3, 3] y, float[2, 10, 3, 3] z)
            <float[2, 2, 1, 1] w = {1, -2, 3, 0.5}> {
            a = Conv(x, w)  b = Conv(a, w)
            two = Concat<axis = 1>(a, b)
            m = ReduceMax<axes = [1]>(two)  c = Mul(b, m)
            three = Concat<axis = 1>(a, b, c)
            n = ReduceMin<axes = [1]>(three)  d = Add(c, n)
            y = Concat<axis = 1>(a, b, c, d)
            z = Concat<axis = 1>(a, b, d, c, x) }""",
            opset=13,
        )
        self.assert_like_onnx_runtime((model, {"x": noise(2, 2, 3, 3)}))


class Lines(ModelTest):
    def test_a_residual_passes_the_reshape_after_a_convolution(self):
        model = parse("""
        g (float[2, 2, 60] x) => (float[2, 2, 60] y)
            <float[2, 2, 3] w = {1, -2, 3, 0.5, 0, 1, -1, 2, 0.25, 1, 1, -3}, float two = {2}> {
            a = Conv<pads = [1, 1]>(x, w)
            squares = Pow(a, two)
            b = Conv<pads = [2, 2], dilations = [2]>(squares, w)
            c = Tanh(b)
            d = Add(a, c)
            e = Conv<pads = [1, 1]>(d, w)
            y = Add(e, d)
        }""")
        self.assert_like_onnx_runtime((model, {"x": noise(2, 2, 60) / 4}))
        nodes = [node for node in operations_of(model) if node != "relayout"]
        self.assertEqual(nodes, ["conv2d", "mul", "conv2d", "conv2d"])
