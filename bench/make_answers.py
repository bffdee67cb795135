"""Write ONNX Runtime's first output for published models, as expected.npy in their folders.

python bench/make_answers.py FOLDER NAME ...
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime

if __name__ == "__main__":
    for name in sys.argv[2:]:
        folder = Path(sys.argv[1], name)
        inputs = {file.stem: np.load(file) for file in (folder / "inputs").iterdir()}
        options = onnxruntime.SessionOptions()
        # Without this, its integer sums saturate on an x86 CPU that lacks VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        outputs = onnxruntime.InferenceSession(folder / "model.onnx", options).run(None, inputs)
        np.save(folder / "expected.npy", outputs[0])
