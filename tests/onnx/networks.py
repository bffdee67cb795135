"""Checks full-size networks against PyTorch's answers, and the hosts against each other's bits."""

import argparse
import sys
from pathlib import Path

import numpy as np
from cases import HOSTS, Case, run

TOLERANCE = 1e-4


def case_in(folder: Path, copies: int = 1) -> Case:
    inputs = {file.stem: np.load(file) for file in (folder / "inputs").glob("*.npy")}
    batch = {name: np.concatenate([value] * copies) for name, value in inputs.items()}
    return Case(folder / "model.onnx", batch)


def first_output(case: Case, host: str, arithmetic: str) -> np.ndarray:
    with run([case], host, ISO_ARITHMETIC=arithmetic) as (result,):
        if result.problem:
            sys.exit(f"{host}: {result.problem}")
        return next(iter(result.outputs.values()))


def check(folder: Path, hosts: list[str], arithmetic: str) -> bool:
    expected = np.load(folder / "expected.npy")
    first, *others = [first_output(case_in(folder), host, arithmetic) for host in hosts]
    if folder.name.endswith("dynamo"):
        others += np.split(first_output(case_in(folder, 3), hosts[0], arithmetic), 3)
    scale = np.abs(expected) + np.sqrt(np.mean(np.square(expected)))
    error = float(np.max(np.abs(first - expected) / scale))
    agree = all(other.tobytes() == first.tobytes() for other in others)
    print(f"{folder.name}, {arithmetic}: error {error:.1e}, {'same' if agree else 'OTHER'} bits")
    return first.shape == expected.shape and error <= TOLERANCE and agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="written by bench/make_models.py")
    parser.add_argument("--hosts", nargs="+", choices=HOSTS, default=list(HOSTS))
    arguments = parser.parse_args()
    verdicts = [
        check(folder.resolve(), arguments.hosts, arithmetic)
        for folder in arguments.folders
        for arithmetic in ["fused", "unfused"]
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
