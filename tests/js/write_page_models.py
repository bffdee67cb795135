"""usage: write_page_models.py MODEL. Writes what a visitor might drop to the current folder."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

MODELS = {
    "open": """(float[n, 3, h, w] x) => (float[n, 3] y) {
        y = ReduceMean<axes = [2, 3], keepdims = 0>(x)
    }""",
    "bytes": "(uint8[1, 1, 2, 3] x) => (uint8[1, 1, 2, 3] y) { y = Identity(x) }",
    "described": "(float[1, 3, 1, 2] x) => (float[1, 3, 1, 2] y) { y = Identity(x) }",
    "pair": "(float[n] a, float[n] b) => (float[n] q, float[n] s) { q = Div(a, b) s = Add(a, b) }",
    "strange": "(float[1] x) => (float[1] y) { y = Frobnicate(x) }",
    "endless": """(float[n, n] x) => (float[n, n] y) {
        turns = Constant<value_int = 999999>()
        y = Loop(turns, , x) <body = b (int64 i, bool on, float[] t) => (bool on2, float[] u) {
            on2 = Identity(on)
            u = MatMul(t, t)
        }>
    }""",
}
METADATA = {"Image.BitmapPixelFormat": "Bgr8", "Image.NominalPixelRange": "NominalRange_0_255"}

for name, text in MODELS.items():
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {text}')
    onnx.helper.set_model_props(model, METADATA if name == "described" else {})
    onnx.save(model, f"{name}.onnx")

Path("project/weights").mkdir(parents=True)
onnx.save(
    onnx.load(sys.argv[1]),
    "project/split.onnx",
    save_as_external_data=True,
    location="weights/all.bin",
)

np.savez("pair.npz", kind="neutral", b=np.array([0, 0, 4], "f4"), a=np.array([0, 1, 2], "f4"))
np.save("ones.npy", np.ones(3, "f4"))
np.save("large.npy", np.zeros((512, 512), "f4"))
