"""Writes the fuzzer's seeds for recurrent layers, signals and random draws.

Their extents are open, so that test_recorded.c can run them at sizes that fill every vector.
"""

import onnx
from harness import parse
from samples import SEEDS

RECURRENT = """
g (float[n, 2, n] x, float[2, n, n] r) => (float[] y, float[] h, float[] c)
    <int64[3] four = {1, 4, 1}, int64[3] three = {1, 3, 1}, int32[2] lengths = {2, 1},
     float small = {0.1}> {
    s = Mul(r, small)
    l = Tile(s, four)
    g = Tile(s, three)
    a, b, c = LSTM<direction = "bidirectional", clip = 3.0>(x, l, l, , lengths)
    d, h = GRU<direction = "bidirectional", activation_alpha = [0.3],
               activations = ["HardSigmoid", "Tanh", "Sigmoid", "Elu"]>(x, g, g, , , b)
    y = RNN<direction = "bidirectional">(x, s, s, , , h)
}"""

SIGNALS = """
g (float[n, n, 1] x) => (float[] y, float[] z)
    <int64 n = {20}, int64 hop = {3}, int64 rate = {800}, float low = {9}, float high = {400},
     int64[3] often = {1, 10, 1}, int64 prime = {67}> {
    long = Tile(x, often)
    w = BlackmanWindow(n)
    s = STFT(long, hop, w)
    mel = MelWeightMatrix(hop, n, rate, low, high)
    t = Transpose<perm = [0, 1, 3, 2]>(s)
    y = MatMul(t, mel)
    z = DFT<inverse = 1, onesided = 1, axis = 2>(s, prime)
}"""

RANDOM = """
g (float[n, n] x) => (float[] y, int32[] classes) <float ratio = {0.25}, bool trains = {1}> {
    u = RandomUniformLike<seed = 2.0>(x)
    b = Bernoulli(u)
    n = RandomNormal<shape = [9, 1, 1], scale = 2.0>()
    s = Add(b, n)
    y = Dropout(s, ratio, trains)
    classes = Multinomial<sample_size = 2>(x)
}"""

QUANTIZED = """
<ir_version: 9, opset_import: ["com.microsoft": 1, "": 18, "local": 1]>
g (float[n, 2, n] x, float[2, n, n] r) => (float[] y)
    <int64[3] four = {1, 1, 4}, float step = {0.02}, uint8 middle = {128},
     float[2] s = {0.002, 0.003}, uint8[2] z = {128, 90}> {
    q = QuantizeLinear(r, step, middle)
    w = Tile(q, four)
    y = com.microsoft.DynamicQuantizeLSTM<direction = "bidirectional">(
        x, w, w, , , , , , s, z, s, z)
}"""

if __name__ == "__main__":
    for name, text in {"recurrent": RECURRENT, "signals": SIGNALS, "random": RANDOM}.items():
        onnx.save(parse(text), SEEDS / f"{name}.onnx")
    onnx.save(onnx.parser.parse_model(QUANTIZED), SEEDS / "recurrent_bytes.onnx")
