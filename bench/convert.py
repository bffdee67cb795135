"""Convert the six networks to the peers' own formats, and count their arithmetic.

    python bench/convert.py OUT [NAME ...]

Each OUT/NAME gets flop.txt, model.pt (TorchScript), model.ncnn.param and .bin, and model.tflite.
Where a converter fails, FILE.failed holds its reason for the tables. What exists is left alone.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import reduce
from operator import mul
from pathlib import Path
from unittest import mock

import torch
from networks import NETWORKS, seeded
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def count_flop(target: Path, network: nn.Module, x: Tensor) -> None:
    # The counter does not see inside the fused attention kernel.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(x)
    target.write_text(f"{counter.get_total_flops()}\n")


def to_torchscript(target: Path, network: nn.Module, x: Tensor) -> None:
    torch.jit.save(torch.jit.trace(network, x, check_trace=False), target)


def add_shape_hints(param: Path, item: Tensor) -> None:
    """Tell each convolution its output's size, from which ncnn chooses among its algorithms."""
    import ncnn

    net = ncnn.Net()
    net.opt.lightmode = False
    net.load_param(str(param))
    net.load_model(str(param.with_suffix(".bin")))
    lines = param.read_text().splitlines()
    with net.create_extractor() as extractor:
        extractor.input("in0", ncnn.Mat(item.numpy()).clone())
        for index, line in enumerate(lines):
            if line.startswith("Convolution"):
                _, output = extractor.extract(line.split()[5])
                lines[index] += f" -23330=4,3,{output.w},{output.h},{output.c}"
    param.write_text("".join(f"{line}\n" for line in lines))


def to_ncnn(target: Path, _network: nn.Module, x: Tensor) -> None:
    import pnnx

    shape = f"[{','.join(map(str, x.shape))}]{'f32' if x.is_floating_point() else 'i64'}"
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        Path(scratch, "model.pt").symlink_to(target.with_name("model.pt"))
        command = [pnnx.EXEC_PATH, "model.pt", f"inputshape={shape}", "fp16=0"]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        add_shape_hints(Path(scratch, target.name), x[0] if x.is_floating_point() else x[0].int())
        for name in ("model.ncnn.bin", target.name):
            Path(scratch, name).rename(target.with_name(name))


def to_litert(target: Path, network: nn.Module, x: Tensor) -> None:
    import litert_torch

    example = x if x.is_floating_point() else x.int()  # LiteRT.js has no int64 tensors
    # LiteRT's power stops at four axes, and YOLOv5n squares a tensor of five.
    with mock.patch.object(Tensor, "__pow__", lambda base, n: reduce(mul, [base] * n)):
        litert_torch.convert(network, (example,)).export(str(target))


CONVERTERS: dict[str, Callable[[Path, nn.Module, Tensor], None]] = {
    "flop.txt": count_flop,
    "model.pt": to_torchscript,
    "model.ncnn.param": to_ncnn,
    "model.tflite": to_litert,
}


@torch.no_grad()
def convert(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    missing = [file for file in CONVERTERS if not any(folder.glob(f"{file}*"))]
    if not missing:
        return
    network, x = seeded(folder.name)
    for file in missing:
        try:
            CONVERTERS[file](folder / file, network, x)
            print("wrote", folder.name, file, flush=True)
        except Exception as error:  # a converter's failure is a result, whatever its type
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
            (folder / f"{file}.failed").write_text(reason)
            print("failed", folder.name, file, reason, flush=True)


if __name__ == "__main__":
    for name in sys.argv[2:] or NETWORKS:
        convert(Path(sys.argv[1]).resolve() / name)
