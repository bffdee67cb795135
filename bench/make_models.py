"""Write the benchmark networks, and PyTorch's answers for them.

    python bench/make_models.py OUT [NAME ...]      (needs torch, torchvision, onnx, onnxscript)

Each OUT/NAME holds model.onnx, inputs/input.npy and expected.npy (computed in float64, stored as
float32). The six networks also have weights/ (names.txt and one .npy per state-dict entry, batch
norms not folded). Any other name is one of torchvision's. A folder that is complete is left alone.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from networks import NETWORKS, seeded
from torch import Tensor, nn


@dataclass(frozen=True)
class Variant:
    """A network exported another way. With a shape, its batch, height and width are symbolic."""

    network: str
    shape: tuple[int, int, int, int] | None = None
    dynamo: bool = False


SCALES = {"any": (1, 3, 224, 224), "batch10": (10, 3, 224, 224), "area10": (1, 3, 448, 1120)}
VARIANTS = {name: Variant(name) for name in NETWORKS}
for base in ("resnet18", "mobilenet_v2"):
    VARIANTS[f"{base}_dynamo"] = Variant(base, dynamo=True)
    VARIANTS |= {f"{base}_{scale}": Variant(base, shape) for scale, shape in SCALES.items()}


def write_weights(folder: Path, network: nn.Module) -> None:
    folder.mkdir(exist_ok=True)
    weights = {k: v for k, v in network.state_dict().items() if v.is_floating_point()}
    for name, tensor in weights.items():
        np.save(folder / f"{name}.npy", tensor.numpy())
    (folder / "names.txt").write_text("".join(f"{name}\n" for name in weights))


def export(path: Path, network: nn.Module, x: Tensor, variant: Variant) -> None:
    if variant.dynamo:
        pair = torch.cat([x, x])  # the exporter takes an extent of 1 for a constant
        torch.onnx.export(
            network, (pair,), path, input_names=["input"], output_names=["output"],
            dynamo=True, dynamic_shapes=({0: "batch"},), verbose=False,
        )  # fmt: skip
        return
    symbolic = {"input": {0: "batch", 2: "height", 3: "width"}, "output": {0: "batch"}}
    torch.onnx.export(
        network, (x,), path, input_names=["input"], output_names=["output"],
        dynamo=False, opset_version=17, dynamic_axes=symbolic if variant.shape else None,
    )  # fmt: skip


@torch.no_grad()
def write(folder: Path, variant: Variant) -> None:
    network, x = seeded(variant.network)
    if variant.shape:
        x = torch.rand(variant.shape)
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    np.save(folder / "inputs" / "input.npy", x.numpy())
    if folder.name in NETWORKS:
        write_weights(folder / "weights", network)
    export(folder / "model.onnx", network, x, variant)
    expected = network.double()(x.double() if x.is_floating_point() else x)
    np.save(folder / "expected.npy", expected.float().numpy())


if __name__ == "__main__":
    for name in sys.argv[2:] or VARIANTS:
        target = Path(sys.argv[1]) / name
        if not (target / "expected.npy").exists():
            write(target, VARIANTS.get(name, Variant(name)))
            print("wrote", name, flush=True)
