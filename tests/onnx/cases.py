"""Runs ONNX models natively or in wasm, many in one process."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("ISO_BUILD", HERE.parents[1] / "build/native"))
HOSTS = {
    "native": [str(BUILD / "tests/onnx/run_cases")],
    "resaved": [str(BUILD / "tests/onnx/run_cases"), "--resave"],
    "wasm": ["node", str(HERE / "run_cases.js"), "wasm"],
    "addon": ["node", str(HERE / "run_cases.js")],
}

NAMED_TYPES = {
    "BOOL": np.bool_,
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
}

Tensors = dict[str, np.ndarray]


@dataclass
class Case:
    model: Path | bytes | onnx.ModelProto
    inputs: Tensors


@dataclass
class Result:
    folder: Path
    outputs: Tensors
    problem: str


def lay_out(case: Case, folder: Path) -> None:
    folder.mkdir()
    if isinstance(case.model, Path):
        for file in case.model.parent.glob(f"{case.model.name}*"):
            (folder / file.name).symlink_to(file)
    elif isinstance(case.model, bytes):
        (folder / "model.onnx").write_bytes(case.model)
    else:
        (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    # NumPy cannot save the floats that it lacks, but a port takes the same values as float32.
    arrays = {name: np.asarray(x) for name, x in case.inputs.items()}
    saved = {name: x.astype("f4") if x.dtype.isbuiltin == 2 else x for name, x in arrays.items()}
    np.savez(folder / "inputs.npz", **saved)


def read_safetensors(path: Path) -> Tensors:
    """In the header's order, and with the floats that NumPy lacks."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    tensors = {}
    for name, entry in json.loads(data[8:start]).items():
        code, (begin, end) = entry["dtype"], entry["data_offsets"]
        dtype = NAMED_TYPES.get(code) or f"{code[0].lower()}{int(code[1:]) // 8}"
        values = np.frombuffer(data[start + begin : start + end], dtype)
        tensors[name] = values.reshape(entry["shape"]).copy()
    return tensors


def collect(folder: Path) -> Result:
    if (folder / "problem.txt").exists():
        return Result(folder, {}, (folder / "problem.txt").read_text())
    return Result(folder, read_safetensors(folder / "outputs.safetensors"), "")


@contextmanager
def run(cases: Sequence[Case], host: str, **settings: str) -> Iterator[list[Result]]:
    """The results, whose folders last as long as the context. A crash raises an exception."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(index)) for index in range(len(cases))]
        for case, folder in zip(cases, folders, strict=True):
            lay_out(case, folder)
        listing = "".join(f"{folder}\n" for folder in folders)
        subprocess.run(HOSTS[host], input=listing, text=True, env=os.environ | settings, check=True)
        yield [collect(folder) for folder in folders]


def difference(actual: np.ndarray, expected: np.ndarray, rtol: float, atol: float) -> str:
    """What is wrong with an output, if anything. The type and any integers must be exact."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"{actual.dtype}{actual.shape} for {expected.dtype}{expected.shape}"
    if expected.dtype.kind in "iub":
        is_right = actual == expected
    else:
        is_right = np.isclose(
            actual.astype("f8"), expected.astype("f8"), rtol, atol, equal_nan=True
        )
    if is_right.all():
        return ""
    return f"{actual[~is_right][:4]} for {expected[~is_right][:4]}"


def profile_of(model: onnx.ModelProto) -> list[dict]:
    """The steps that the native build compiles a model to."""
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "model.onnx"))
        command = [BUILD / "isotensor", "bench", path, "--runs", "1", "--profile", "--json"]
        return json.loads(subprocess.check_output(command))["nodes"]


def operations_of(model: onnx.ModelProto) -> list[str]:
    return [step["operation"] for step in profile_of(model)]
