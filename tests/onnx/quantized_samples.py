"""Writes the fuzzer's seeds for 8-bit models. Their weights are inputs or short ramps, which keeps
the files small."""

import onnx
import onnx.parser
from samples import SEEDS

HEADING = '<ir_version: 10, opset_import: ["com.microsoft": 1, "": 21, "local": 1]>'

# Winograd, depthwise with a residual, a pool, a concatenation and a product, all between roundings.
STATIC = """
g (float[1, 16, n, n] x) => (float[] y, float[] f)
    <float s = {0.02}, float t = {0.5}, uint8 z = {120}, int8 zw = {0}, uint8 u = {3},
     int8[1, 1, 3, 3] k = {-128, 90, 127, 4, -77, 30, 1, -2, -50}, int32[1] one = {700},
     int64[4] full = {16, 16, 1, 1}, int64[4] each = {16, 1, 1, 1}, int64[1] all = {16},
     int8[2, 2] m = {1, -90, 127, 5}, float[2] sm = {0.01, 0.02}, int64[2] pairs = {-1, 2}> {
    q = QuantizeLinear(x, s, z)
    w = Tile(k, full)
    b = Tile(one, all)
    c = QLinearConv<pads = [1, 1, 1, 1]>(q, s, z, w, s, zw, t, z, b)
    v = Tile(k, each)
    d = QLinearConv<group = 16, pads = [1, 1, 1, 1]>(c, t, z, v, s, zw, t, z)
    a = com.microsoft.QLinearAdd(d, t, z, q, s, z, t, u)
    p = MaxPool<kernel_shape = [2, 2]>(a)
    g = com.microsoft.QLinearSigmoid(p, s, z, s, u)
    j = com.microsoft.QLinearConcat<axis = 1>(t, z, p, t, u, g, s, u)
    f = DequantizeLinear(j, t, z)
    r = Reshape(f, pairs)
    fm = DequantizeLinear(m, sm)
    y = MatMul(r, fm)
}"""

DYNAMIC = """
g (float[1, 2, n] x, float[n, n] r) => (float[] y, int32[] c, float[] back)
    <float s = {0.01}, uint8 u = {30}, uint8[2, 2, 2] k = {0, 255, 7, 100, 31, 200, 30, 9},
     float[1, 1, 2] two = {0.5, 0.001}, int16[1, 1, 2] wide = {-5, 300},
     float[1, 1, 3] few = {1, -2, 3}> {
    w = QuantizeLinear(r, s, u)
    q, sx, zx = DynamicQuantizeLinear(x)
    i = MatMulInteger(q, w, zx, u)
    f = Cast<to = 1>(i)
    both = Mul(sx, s)
    h = Mul(f, both)
    y = com.microsoft.DynamicQuantizeMatMul(h, w, s, u)
    c = ConvInteger<dilations = [2], pads = [2, 0]>(q, k, zx, u)
    l = Mul(few, sx)
    blocks = QuantizeLinear<axis = 2, block_size = 2>(l, two, wide)
    back = DequantizeLinear<axis = 2, block_size = 2>(blocks, two, wide)
}"""

if __name__ == "__main__":
    for name, text in {"static_bytes": STATIC, "dynamic_bytes": DYNAMIC}.items():
        onnx.save(onnx.parser.parse_model(HEADING + text), SEEDS / f"{name}.onnx")
