"""Writes the fuzzer's seeds for the rarer operators. The C tests also load and run them with
allocations failing, on inputs of 0, 1, 2, 0, 1, 2, ..."""

import onnx
from harness import parse
from samples import SEEDS

FUNCTIONS = """
g (float[n, 3] x, uint8[3] u) => (float[n, 3] y, int8[3] bits, bool[n, 3] flags) {
    a = Atan(x)
    b = Selu(a)
    c = Shrink(b)
    d = LpNormalization<p = 1>(c)
    e = ReduceLogSumExp(d)
    f = Hardmax(x)
    y = Add(e, f)
    i = IsInf(x)
    flags = Xor(i, i)
    s = BitShift<direction = "LEFT">(u, u)
    t = BitwiseNot(s)
    bits = BitCast<to = 3>(t)
}"""

PLACES = """
g (float[3, 3, 3] x, int64[3] i) => (float[3] y, float[3, 3, 3] z)
    <int64 three = {3}, float[2] v = {0, 2}, int64[3] size = {3, 1, 3}> {
    h = OneHot(i, three, v)
    e = EyeLike<k = 1>(h)
    p = Einsum<equation = "...ii,ij,jk->...jk">(x, h, e)
    y = Det(p)
    r = ReverseSequence(x, i)
    c = CenterCropPad(r, size)
    t = TensorScatter<mode = "circular">(x, c, i)
    at = Cast<to = 7>(x)
    z = ScatterElements<reduction = "add">(t, at, x)
}"""

IMAGES = """
g (float[1, 2, 3, 3] x, float[1, 2, 3] theta, float[1, 5] rois, float[1, 2, 1, 1] w, int64[1] i,
   float[1, 4, 4] columns) => (float[1, 1, 3, 3] y, float[1, 2, 2, 1] a, float[1, 2, 1, 2] b)
    <int64[4] size = {1, 2, 3, 3}, int64[2] image = {3, 3}, int64[2] block = {2, 2},
     float[1, 4] box = {0, 0, 3, 2}> {
    grid = AffineGrid(theta, size)
    s = GridSample<mode = "cubic", padding_mode = "reflection">(x, grid)
    d = DeformConv(s, w, x)
    c = Col2Im(columns, image, block)
    y = Add(c, d)
    p = LpPool<kernel_shape = [2, 2]>(x)
    a = RoiAlign<output_height = 2>(p, box, i)
    b = MaxRoiPool<pooled_shape = [1, 2]>(x, rois)
}"""

ATTENTION = """
g (float[1, 3, 4] q, float[1, 3, 2] k, bool[3, 3] mask, float[1, 1, 2, 2] past, float[3, 1] angles,
   int64[1, 3] at, float[4] w) => (float[1, 3, 4] y, float[1, 1, 5, 2] present) {
    r = RotaryEmbedding<num_heads = 2, interleaved = 1>(q, angles, angles, at)
    a, present = Attention<q_num_heads = 2, kv_num_heads = 1, is_causal = 1>(
        r, k, k, mask, past, past)
    y = RMSNormalization(a, w)
}"""

OPTIMISED = """
g (int32[1, 3] ids, float[3, 2] table, float[2] v, float[2, 6] w) => (float[1, 3, 3] y) {
    e, lengths = com.microsoft.EmbedLayerNormalization(ids, , table, table, , v, v, ids)
    a = com.microsoft.Attention<num_heads = 1, unidirectional = 1>(e, w, , lengths)
    m = com.microsoft.MultiHeadAttention<num_heads = 2>(a, e, e, , ids)
    s = com.microsoft.SkipLayerNormalization(m, e, v)
    b = com.microsoft.BiasGelu(s, v)
    f = com.microsoft.FusedGemm<activation = "Elu", transB = 1>(table, table)
    p = com.microsoft.FusedMatMul<transB = 1>(b, b)
    y = Add(p, f)
}"""

GROUPED = """
g (float[1, 3, 8] q, float[1, 3, 4] k, float[1, 1, 2, 4] past, float[5, 2] angles, int64[1, 3] at)
    => (float[1, 3, 8] y, float[1, 1, 5, 4] keys) <int32[1] last = {4}, int32 total = {5}> {
    r = com.microsoft.RotaryEmbedding<num_heads = 2>(q, at, angles, angles)
    y, keys, values = com.microsoft.GroupQueryAttention<
        num_heads = 2, kv_num_heads = 1, do_rotary = 1, local_window_size = 2>(
        r, k, k, past, past, last, total, angles, angles)
}"""

LOSSES = """
g (float[n, 3] x, float[3] w) => (float mean, float[n] each) {
    classes = ArgMin<axis = 1, keepdims = 0>(x)
    mean, logs = SoftmaxCrossEntropyLoss<ignore_index = 1>(x, classes, w)
    each = NegativeLogLikelihoodLoss<reduction = "none">(logs, classes)
}"""

if __name__ == "__main__":
    models = {
        "rare": FUNCTIONS,
        "places": PLACES,
        "grouped": GROUPED,
        "losses": LOSSES,
        "images": IMAGES,
        "attention": ATTENTION,
        "optimised": OPTIMISED,
    }
    for name, text in models.items():
        model = parse(text, opset=26)
        if "com.microsoft" in text:
            model.opset_import[-1].domain = "com.microsoft"
        onnx.save(model, SEEDS / f"{name}.onnx")
