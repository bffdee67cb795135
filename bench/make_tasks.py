"""Write the tasks that are not seeded networks, in the layout of make_models.py.

    python bench/make_tasks.py OUT NAME...

Answers are computed in float64. A second operand is inputs/other.npy.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SQUARE = (1024, 1024)


def nearest_rows(rows: Array, query: Array) -> Array:
    return np.argsort(-(rows @ query) / np.sqrt(np.einsum("ij,ij->i", rows, rows)))[:10]


OPERATIONS: dict[str, tuple[list[tuple[int, ...]], Callable[..., Array]]] = {
    "add": ([SQUARE, SQUARE], np.add),
    "broadcast_add": ([SQUARE, (1024,)], np.add),
    "exp": ([SQUARE], np.exp),
    "silu": ([SQUARE], lambda x: x / (1 + np.exp(-x))),
    "softmax": ([SQUARE], lambda x: np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)),
    "sum_first": ([SQUARE], lambda x: x.sum(axis=0)),
    "sum_last": ([SQUARE], lambda x: x.sum(axis=1)),
    "transpose": ([SQUARE], np.transpose),
    "matmul": ([SQUARE, SQUARE], np.matmul),
    "load_npy": ([(25_000, 1000)], np.asarray),  # 100 MB
    "search": ([(325_521, 384), (384,)], nearest_rows),  # 500 MB
}


def operation(name: str) -> tuple[list[Array], Array]:
    shapes, compute = OPERATIONS[name]
    random = np.random.default_rng(0)
    operands = [random.standard_normal(shape, dtype=np.float32) for shape in shapes]
    return operands, compute(*(operand.astype(np.float64) for operand in operands))


def pretrained_resnet18(folder: Path) -> tuple[list[Array], Array]:
    """Published weights on a photograph, to check Winograd on trained filters."""
    import timm
    import torch
    from make_models import Variant, export
    from PIL import Image
    from skimage.data import chelsea

    network = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    x = prepare(Image.fromarray(chelsea()))[None]
    with torch.no_grad():
        export(folder / "model.onnx", network, x, Variant("resnet18"))
        return [x.numpy()], network.double()(x.double()).numpy()


def write(folder: Path) -> None:
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    pretrained = folder.name == "resnet18_pretrained"
    inputs, expected = pretrained_resnet18(folder) if pretrained else operation(folder.name)
    for name, values in zip(("input", "other"), inputs, strict=False):
        np.save(folder / "inputs" / f"{name}.npy", values)
    np.save(folder / "expected.npy", np.ascontiguousarray(expected, dtype=np.float32))


if __name__ == "__main__":
    for task in sys.argv[2:]:
        write(Path(sys.argv[1]) / task)
