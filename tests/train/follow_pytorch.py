"""The first 20 losses of examples/training follow PyTorch's float64 from the same start, within
four times the error of PyTorch's own float32. An error is the largest over the steps."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
from training.runs import NATIVE, pytorch, run

STEPS = 20
failed = False
for name, batch in (("resnet20", 16), ("transformer", 4)):
    with tempfile.TemporaryDirectory() as folder:
        ours = run(NATIVE, name, batch, STEPS, folder).losses
        single, double = (pytorch(name, STEPS, folder, 1, t).losses for t in ("float32", "float64"))
    our_error, their_error = (
        max(abs(a - b) for a, b in zip(losses, double, strict=True)) for losses in (ours, single)
    )
    print(f"{name}: off by {our_error:.2g}, and PyTorch's float32 by {their_error:.2g}")
    failed |= not our_error <= 4 * their_error
sys.exit(failed)
