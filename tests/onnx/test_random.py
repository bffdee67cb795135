"""The random operators: their generator against its paper, and their distributions."""

import math

import numpy as np
from harness import ModelTest, floats, noise, parse

COUNT, WORD = 200_000, 2**32 - 1


def philox(key, counter):
    """Philox 4x32-10, on lists of 32-bit words."""
    (k0, k1), (a, b, c, d) = key, counter
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (second >> 32) ^ b ^ k0, second & WORD, (first >> 32) ^ d ^ k1, first & WORD
        k0, k1 = (k0 + 0x9E3779B9) & WORD, (k1 + 0xBB67AE85) & WORD
    return [a, b, c, d]


class Random(ModelTest):
    def drawn(self, body, x=None, outputs="float[] y"):
        model = parse(f"g (float[] x) => ({outputs}) {{ {body} }}")
        result = self.result_of(model, {"x": floats(0) if x is None else x})
        self.assertEqual(result.problem, "")
        return list(result.outputs.values())

    def assert_follows(self, values, distribution):
        """Kolmogorov and Smirnov's test, which a true sample fails once in a thousand."""
        expected = np.array([distribution(value) for value in np.sort(values.ravel())])
        distance = np.abs(expected - np.arange(values.size) / values.size).max()
        self.assertLess(distance, 1.95 / math.sqrt(values.size))

    def test_the_first_draw_is_philox_from_zero(self):
        self.assertEqual(philox([0, 0], [0] * 4), [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])
        words = np.array([philox([0, 0], [block, 0, 0, 0]) for block in range(100)]).ravel()
        (uniform,) = self.drawn("y = RandomUniform<shape = [399]>()")
        np.testing.assert_array_equal(uniform, ((words[:399] >> 9) + 0.5) / 2**23)
        radius = np.sqrt(-2 * np.log((words[::2] + 0.5) / 2**32))
        pairs = radius * np.exp(2j * np.pi * words[1::2] / 2**32)
        (normal,) = self.drawn("y = RandomNormal<shape = [400]>()")
        np.testing.assert_array_equal(normal, pairs.view(np.float64).astype(np.float32))

    def test_distributions(self):
        x = np.zeros((2, COUNT // 2), np.float32)
        (uniform,) = self.drawn("y = RandomUniformLike<low = -1.0, high = 3.0>(x)", x)
        (normal,) = self.drawn("y = RandomNormalLike<mean = 2.0, scale = 0.5>(x)", x)
        self.assertEqual((uniform.shape, normal.shape), (x.shape, x.shape))
        self.assert_follows(uniform, lambda value: (value + 1) / 4)
        self.assert_follows(normal, lambda value: (1 + math.erf((value - 2) * 2**0.5)) / 2)

    def test_nodes_and_seeds_draw_independently(self):
        node = f"RandomNormal<shape = [{COUNT}], seed = 7.0>()"
        draws = self.drawn(f"y = {node} z = {node}", outputs="float[] y, float[] z")
        draws += self.drawn(f"y = {node.replace('7', '8')}")
        self.assertLess(np.abs(np.corrcoef(draws) - np.eye(3)).max(), 4 / math.sqrt(COUNT))

    def test_bernoulli_and_multinomial(self):
        chances, margin = floats(0, 0.1, 0.25, 0.65), 2 / math.sqrt(COUNT)
        (hits,) = self.drawn("y = Bernoulli(x)", np.tile([*chances, np.float32(1)], (COUNT, 1)))
        np.testing.assert_allclose(hits.mean(0), [*chances, 1], atol=margin)
        with np.errstate(divide="ignore"):
            logits = np.log([chances, chances[::-1]]) + 3
        (classes,) = self.drawn(f"y = Multinomial<sample_size = {COUNT}>(x)", logits, "int32[] y")
        shares = [np.bincount(row, minlength=4) / COUNT for row in classes]
        np.testing.assert_allclose(shares, [chances, chances[::-1]], atol=margin)
        self.assertEqual((hits[:, 0].max(), hits[:, 4].min(), classes[0].min()), (0, 1, 1))

    def test_dropout_in_training(self):
        body = """r = Constant<value_float = 0.75>() t = Constant<value = bool {1}>()
                  y, mask = Dropout<seed = 3>(x, r, t)"""
        x = noise(COUNT)
        y, mask = self.drawn(body, x, "float[] y, bool[] mask")
        np.testing.assert_array_equal(y, x * mask * 4)
        self.assertAlmostEqual(mask.mean(), 0.25, delta=2 / math.sqrt(COUNT))

    def test_an_empty_name_is_no_input(self):
        model = parse("g (float[] x) => (float[] y) { y = RandomUniform<shape = [4]>() }")
        model.graph.node[0].input.append("")
        words = np.array(philox([0, 0], [0] * 4))
        self.assert_gives(model, {"x": floats(0)}, floats(*((words >> 9) + 0.5) / 2**23))
        del model.graph.node[0].attribute[:]
        self.assert_refused(model, '"shape"')

    def test_refusals(self):
        for body, cause in [
            ("y = RandomNormal()", '"shape"'),
            ("y = RandomNormal<shape = [-2]>()", "[-2]"),
            ("y = RandomUniformLike<dtype = 7>(x)", "must be a float"),
            ("c = Multinomial(x) y = Cast<to = 1>(c)", "[batch, classes]"),
            ("t = Constant<value = bool {1}>() y = Dropout(x, x, t)", "below 1"),
        ]:
            self.assert_refused(parse(f"g (float[] x) => (float[] y) {{ {body} }}"), cause)
