"""Attention, RMS norm and the rotary embedding, as exporters spell them."""

import itertools
import unittest

import numpy as np
import onnx
from cases import operations_of, profile_of
from harness import HOST, ModelTest, noise, parse

ATTENTION = """
g (float[2, 6, Q, D] q, float[2, G, K, D] k, float[2, G, K, D] v, INPUTS) => (float[2, 6, Q, D] y)
    <float zero = {0}, float one = {1}, float hidden = {-inf}, float lowest = {-3.4e38},
     float root = {0.4}, int64 first = {0}, int64 step = {1}, int64 past = {PAST},
     int64 total = {K}, int64 window = {9}, int64[1] last = {-1}, int64[1] third = {2},
     int64[2] middle = {1, 2}, int64[4] square = {2, 1, Q, K},
     int64[5] repeated = {2, G, REPEATS, K, D}, int64[4] merged = {2, 6, K, D},
     int64[3] flat = {12, K, D}, int64[4] turned = {2, 6, D, K}> {
    k5 = Unsqueeze(k, third)  kr = Expand(k5, repeated)  keys = Reshape(kr, merged)
    v5 = Unsqueeze(v, third)  vr = Expand(v5, repeated)  values = Reshape(vr, merged)
    TURN
    qs = Mul(q, root)  ks = Mul(kt, root)  s = MatMul(qs, ks)
    EDITS
    p = Softmax<axis = -1>(edited)
    nan = IsNaN(p)  guarded = Where(nan, zero, p)
    y = MatMul(WEIGHTS, values)
}"""
TURN = "kt = Transpose<perm = [0, 1, 3, 2]>(keys)"
TURN_FLAT = "f = Reshape(keys, flat)  t = Transpose<perm = [0, 2, 1]>(f)  kt = Reshape(t, turned)"
CAUSAL = """columns = Range(first, total, step)  positions = Range(past, total, step)
    rows = Unsqueeze(positions, last)  causal = LessOrEqual(columns, rows)"""
PADDING = "row = Unsqueeze(padding, middle)"

# Each is the further inputs, and the way from the scores `s` to `edited`.
SPELLINGS = {
    "additive": ("float[2, 1, Q, K] bias", "edited = Add(s, bias)"),
    "boolean": ("bool[Q, K] seen", "m = Where(seen, zero, hidden)  edited = Add(s, m)"),
    "masked_fill": ("bool[Q, K] seen", "m = Not(seen)  edited = Where(m, lowest, s)"),
    "both masks": (
        "bool[Q, K] seen, bool[1, K] real",
        "m = And(seen, real)  edited = Where(m, s, hidden)",
    ),
    "bias and mask": (
        "float[6, 1, K] bias, bool[Q, K] seen",
        "b = Add(bias, s)  edited = Where(seen, b, hidden)",
    ),
    "capped": (
        "float[K] bias",
        "a = Div(s, root)  b = Tanh(a)  c = Mul(b, root)  edited = Add(c, bias)",
    ),
    "causal and padded": (
        "int64[2, K] padding",
        f"""{CAUSAL}  {PADDING}  real = Cast<to = 9>(row)  both = And(causal, real)
        all = Expand(both, square)  m = Where(all, zero, hidden)  edited = Add(s, m)""",
    ),
    "sliding window": (
        "float[K] bias",
        f"""{CAUSAL}  edge = Sub(rows, window)  near = Greater(columns, edge)
        both = And(causal, near)  b = Add(s, bias)  edited = Where(both, b, lowest)""",
    ),
    "positions as input": (
        "int64[K] padding, int64[Q, 1] own",
        "seen = GreaterOrEqual(own, padding)  edited = Where(seen, s, hidden)",
    ),
    "expanded padding": (
        "int64[2, K] padding",
        f"""{PADDING}  all = Expand(row, square)  real = Cast<to = 1>(all)  not = Sub(one, real)
        flags = Cast<to = 9>(not)  m = Where(flags, lowest, not)  edited = Add(s, m)""",
    ),
}


def attention(spelling, queries, keys, depth=16, groups=2, turn=TURN, weights="guarded"):
    inputs, edits = SPELLINGS[spelling]
    text = ATTENTION.replace("INPUTS", inputs).replace("EDITS", edits).replace("TURN", turn)
    text = text.replace("WEIGHTS", weights).replace("PAST", str(keys - queries))
    text = text.replace("REPEATS", str(6 // groups))
    for name, extent in {"Q": queries, "K": keys, "D": depth, "G": groups}.items():
        for before, after in [(" ", ","), (" ", "]"), (" ", "}"), ("[", ","), ("[", "]"), "{}"]:
            text = text.replace(before + name + after, f"{before}{extent}{after}")
    return parse(text)


def inputs_of(model):
    random = np.random.default_rng(7)
    inputs = {}
    for port in model.graph.input:
        tensor = port.type.tensor_type
        values = random.standard_normal([extent.dim_value for extent in tensor.shape.dim])
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        inputs[port.name] = (values if dtype == np.float32 else values > -0.7).astype(dtype)
    if "seen" in inputs:
        inputs["seen"][1:2] = False
    if "own" in inputs:
        # Floats could not tell these apart.
        inputs["own"] += 1 << 40
        inputs["padding"] += 1 << 40
    return inputs


class Attention(ModelTest):
    def test_each_spelling_is_right(self):
        sizes = [(1, 37), (3, 1100), (8, 8, 80, 1), (70, 150), (5, 9, 7, 6), (1, 1)]
        models = [attention(name, *size) for name in SPELLINGS for size in sizes]
        models += [attention("additive", 2, 33, turn=TURN_FLAT, weights="p")]
        self.assert_like_onnx_runtime(*[(model, inputs_of(model)) for model in models])

    def test_a_mask_of_long_ranges_is_right(self):
        models = [attention(name, 520, 560) for name in ["causal and padded", "sliding window"]]
        self.assert_like_onnx_runtime(*[(model, inputs_of(model)) for model in models])

    def test_a_mask_of_too_many_steps_is_right(self):
        chain = "  ".join(f"m{i + 1} = Mul(m{i}, root)" for i in range(30))
        SPELLINGS["long"] = ("float[Q, K] m0", f"{chain}  edited = Add(s, m30)")
        model = attention("long", 4, 20)
        del SPELLINGS["long"]
        self.assert_like_onnx_runtime((model, inputs_of(model)))

    def test_few_queries_have_the_bits_of_many(self):
        many = attention("additive", 40, 1100, 64)
        inputs = inputs_of(many)
        expected = self.result_of(many, inputs).outputs["y"]
        for count in [1, 2, 7]:
            few = inputs | {name: inputs[name][:, :, :count] for name in ["q", "bias"]}
            self.assert_gives(attention("additive", count, 1100, 64), few, expected[:, :, :count])

    def test_many_keys_are_added_in_blocks(self):
        many = attention("additive", 9, 40000)
        inputs = inputs_of(many)
        inputs |= {"q": 0 * inputs["q"], "bias": 0 * inputs["bias"], "v": 0 * inputs["v"] + 2012.3}
        result = self.result_of(many, inputs)
        self.assert_outputs(result, [np.full((2, 6, 9, 16), 2012.3, "f4")], 1e-4)
        few = inputs | {name: inputs[name][:, :, :1] for name in ["q", "bias"]}
        self.assert_gives(attention("additive", 1, 40000), few, result.outputs["y"][:, :, :1])

    def test_a_guard_against_nan_does_not_hide_one_among_the_values(self):
        models = [attention("boolean", queries, 20) for queries in [2, 70]]
        pairs = [(model, inputs_of(model)) for model in models]
        for _, inputs in pairs:
            inputs["v"][0, 0, 3, 5] = inputs["q"][0, 1, 0, 0] = np.nan
        self.assert_like_onnx_runtime(*pairs)

    def test_a_float16_cache_is_read_and_extended_as_it_is(self):
        bodies = [
            """k = Concat<axis = 2>(past, x)  t = Transpose<perm = [0, 1, 3, 2]>(k)
            s = MatMul(x, t)  p = Softmax(s)  y = MatMul(p, k)""",
            "y, k, v = Attention<scale = 1.0>(x, x, x, , past, past)",
        ]
        for body, queries in itertools.product(bodies, [1, 70]):
            ports = f"float16[1, 2, {queries}, 16] x, float16[1, 2, 99, 16] past"
            outputs = "float16[1, 2, ?, 16] y, float16[1, 2, ?, 16] k"
            model = parse(f"g ({ports}) => ({outputs}) {{ {body} }}", 23)
            x, past = (noise(1, 2, length, 16).astype("f2") for length in [queries, 99])
            k = np.concatenate([past, x], 2)
            weights = np.exp(x.astype("f8") @ k.astype("f8").swapaxes(2, 3))
            y = (weights / weights.sum(3, keepdims=True) @ k).astype("f2")
            self.assert_outputs(self.result_of(model, {"x": x, "past": past}), [y, k], 1e-3)
            if HOST == "native":
                steps = [(node["operation"], node["shape"][2]) for node in profile_of(model)]
                self.assertIn(("append", 99 + queries), steps)
                self.assertNotIn(("cast", 99 + queries), steps)

    @unittest.skipUnless(HOST == "native", "asks the native command")
    def test_nothing_is_as_large_as_the_length_squared_or_repeats_the_keys(self):
        models = {name: attention(name, 600, 600) for name in SPELLINGS}
        models["flat"] = attention("additive", 600, 600, turn=TURN_FLAT)
        for name, model in models.items():
            with self.subTest(name):
                *others, last = profile_of(model)
                self.assertEqual(last["operation"], "attention")
                self.assertEqual([node for node in others if np.prod(node["shape"]) > 1200], [])

    @unittest.skipIf(HOST == "native", "only 32-bit addresses are too few for the scores")
    def test_scores_may_be_larger_than_a_tensor(self):
        model = parse("""g (float[1, 12, 8192, 1] x) => (float[1, 12, 8192, 1] y) {
            t = Transpose<perm = [0, 1, 3, 2]>(x)  s = MatMul(x, t)  p = Softmax(s)
            y = MatMul(p, x) }""")
        ones = np.ones((1, 12, 8192, 1), np.float32)
        self.assert_gives(model, {"x": ones}, ones)


RMS_NORM = """
g (float[3, 40] x) => (float[3, 40] y)
    <float one = {1}, float two = {2}, float half = {-0.5}, float eps = {0.01}, int64[1] a = {-1},
     float[40] w = {WEIGHTS}> {
    squares = Pow(x, two)  mean = ReduceMean(squares, a)  sum = Add(mean, eps)  root = Sqrt(sum)
    QUOTIENT
    y = Mul(w, normal)
}""".replace("WEIGHTS", ", ".join(str(i / 8) for i in range(40)))

ROTARY = """
g (float[2, 5, 3, 44] t, float[2, 1, 5, 44] cos, float[2, 1, 5, 44] sin) => (float[2, 3, 5, 44] y)
    <int64[1] start = {0}, int64[1] middle = {MIDDLE}, int64[1] end = {99}, int64[1] a = {3}> {
    x = Transpose<perm = [0, 2, 1, 3]>(t)
    low = Slice(x, start, middle, a)  high = Slice(x, middle, end, a)  negated = Neg(high)
    turned = Concat<axis = -1>(negated, low)
    straight = Mul(x, cos)  crossed = Mul(sin, turned)  y = Add(straight, crossed)
}"""


@unittest.skipUnless(HOST == "native", "asks the native command")
class Pieces(ModelTest):
    def test_an_rms_norm_becomes_one_step(self):
        for quotient in [
            "normal = Div(x, root)",
            "inverse = Div(one, root)  normal = Mul(x, inverse)",
            "inverse = Reciprocal(root)  normal = Mul(inverse, x)",
            "inverse = Pow(sum, half)  normal = Mul(x, inverse)",
        ]:
            model = parse(RMS_NORM.replace("QUOTIENT", quotient))
            self.assert_like_onnx_runtime((model, {"x": noise(3, 40)}))
            self.assertEqual(operations_of(model), ["rms_norm"])

    def test_a_rotary_embedding_becomes_one_step_if_it_turns_halves(self):
        for middle in [22, 20]:
            model = parse(ROTARY.replace("MIDDLE", str(middle)))
            self.assert_like_onnx_runtime((model, inputs_of(model)))
            self.assertEqual(operations_of(model) == ["rotary", "relayout"], middle == 22)
