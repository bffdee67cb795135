"""Writes small files of each tensor format with the real writers, for the fuzzers to start from.

The C tests truncate the same files, and load them with each allocation failing.
"""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

SEEDS = Path(__file__).parent / "seeds"
TENSORS = {
    "conv.weight": np.arange(6, dtype="f4").reshape(2, 3),
    "half/é": np.array([1.5, -np.inf, 6e-8], "f2"),
    "steps": np.array(2**53 + 1),
}


def main():
    for name in ("npy", "npz", "safetensors", "names", "index"):
        (SEEDS / name).mkdir(parents=True, exist_ok=True)
    np.save(SEEDS / "npy/plain.npy", TENSORS["conv.weight"])
    with open(SEEDS / "npy/fortran.npy", "wb") as file:
        np.lib.format.write_array(file, np.arange(6, dtype=">i2").reshape(2, 3).T, version=(2, 0))
    np.savez(SEEDS / "npz/stored.npz", **TENSORS)
    np.savez_compressed(SEEDS / "npz/deflated.npz", **TENSORS)
    save_file(TENSORS, SEEDS / "safetensors/mixed.safetensors", metadata={"note": 'a "b"\x01'})
    (SEEDS / "names/names.txt").write_bytes("\ufeffconv.weight\n half/é \n\nsteps".encode())
    parts = {name: f"model-{1 + (name == 'steps')}.safetensors" for name in TENSORS}
    index = {"metadata": {"total_size": 38}, "weight_map": parts}
    (SEEDS / "index/model.safetensors.index.json").write_text(json.dumps(index, indent=2))


if __name__ == "__main__":
    main()
