"""Writes the fuzzer's seeds for stages and loops, which test_stages.c also runs."""

import onnx
from harness import parse
from samples import SEEDS

# A loop inside a loop, with a branch in it, an outer value, and a result that grows.
LOOPS = """
g (float[n] x) => (float[n] y, float[?] grown, float[3, n] steps)
    <int64 three = {3}, int64 two = {2}, bool yes = {1}, float half = {0.5}> {
    scaled = Mul(x, half)
    y, grown, steps = Loop(three, yes, x, x) <
        body = outer (int64 i, bool go, float[n] a, float[?] long)
            => (bool again, float[n] c, float[?] longer, float[n] step) {
            b = Loop(two, , a) <
                body = inner (int64 k, bool on, float[n] p) => (bool on2, float[n] q) {
                    on2 = Identity(on)
                    q = Add(p, scaled)
                }>
            is_early = Less(i, two)
            c = If(is_early) <
                then_branch = t () => (float[n] u) { u = Neg(b) },
                else_branch = e () => (float[n] v) { v = Mul(b, scaled) }>
            longer = Concat<axis = 0>(long, c)
            step = Abs(c)
            again = Identity(go)
        }>
}"""

ENDLESS = """
g (float[1] x) => (float[1] y, float[?, 1] all) <bool yes = {1}> {
    y, all = Loop(, yes, x) <
        body = b (int64 i, bool go, float[1] a) => (bool again, float[1] c, float[1] d) {
            again = Identity(go)
            c = Neg(a)
            d = Abs(a)
        }>
}"""

SCAN = """
g (float[2, n] x) => (float[2] total, float[2, n] sums) <float[2] start = {1, 2}> {
    total, sums = Scan(start, x) <
        num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [-1], scan_output_directions = [1],
        body = b (float[2] sum, float[2] item) => (float[2] next, float[2] shown) {
            next = Add(sum, item)
            shown = Mul(next, item)
        }>
}"""

# As PyTorch exports a list that a scripted loop appends to.
SEQUENCES = """
g (float[3, n] x) => (float[?, n] y, float[n] last) <int64 zero = {0}, int64 minus = {-1}> {
    rows = SplitToSequence<keepdims = 0>(x)
    count = SequenceLength(rows)
    empty = SequenceEmpty()
    all = Loop(count, , empty) <
        body = b (int64 i, bool go, seq(float[n]) before) => (bool again, seq(float[n]) after) {
            again = Identity(go)
            row = SequenceAt(rows, i)
            square = Mul(row, row)
            after = SequenceInsert(before, square)
        }>
    last = SequenceAt(all, minus)
    more = SequenceInsert(all, last, zero)
    fewer = SequenceErase(all, zero)
    a = ConcatFromSequence<axis = 0, new_axis = 1>(more)
    b = ConcatFromSequence<axis = 0, new_axis = 1>(fewer)
    pair = SequenceConstruct(a, b)
    y = ConcatFromSequence<axis = 0>(pair)
}"""

SEARCHES = """
g (float[n, 4] x) => (int64[2, ?] places, float[?, 4] rows, float[?] distinct, int64[?] counts)
    <float one = {1}, int64[1] axes = {1}> {
    places = NonZero(x)
    means = ReduceMean<keepdims = 0>(x, axes)
    is_low = Less(means, one)
    rows = Compress<axis = 0>(x, is_low)
    distinct, first, inverse, counts = Unique<sorted = 0>(x)
}"""

# The mask is made from the length alone, as in an exported decoder.
CAUSAL = """
g (float[n, 4] x) => (float[n, 4] y) <int64[1] first = {0}, int64 above = {1}> {
    shape = Shape(x)
    length = Gather(shape, first)
    square = Concat<axis = 0>(length, length)
    full = ConstantOfShape<value = float[1] {-1e30}>(square)
    mask = Trilu(full, above)
    keys = Transpose(x)
    scores = MatMul(x, keys)
    masked = Add(scores, mask)
    weights = Softmax(masked)
    y = MatMul(weights, x)
}"""

EXPAND = """
g (int64[1] x) => (float[?] y, float[?] z) <float[1] k = {7}> {
    y = Expand(k, x)
    real = Cast<to = 1>(x)
    z = Expand(real, x)
}"""

# One output needs a later stage and can fail, and an initializer is also an input.
PORTS = """
g (float[2] x, float[2] b) => (float[2] sum, float[2] sum, float[?] picked)
    <float[2] b = {5, 5}, string[1] unused = {"text"}> {
    sum = Add(x, b)
    indices = Cast<to = 7>(x)
    chosen = Gather(b, indices)
    found = NonZero(chosen)
    picked = Cast<to = 1>(found)
}"""

if __name__ == "__main__":
    texts = {"loops": LOOPS, "endless": ENDLESS, "scan": SCAN, "sequences": SEQUENCES}
    texts |= {"searches": SEARCHES, "causal": CAUSAL, "expand": EXPAND, "ports": PORTS}
    for name, text in texts.items():
        model = parse(text)
        if name == "ports":
            onnx.helper.set_model_props(model, {"alphabet": "a\nb\0ç", "": ""})
        onnx.save(model, SEEDS / f"{name}.onnx")
