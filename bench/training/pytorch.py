"""The networks of examples/training in PyTorch. Prints each step's loss and milliseconds.

usage: pytorch.py NETWORK STEPS FOLDER THREADS float32|float64 [channels-last]
"""

import itertools
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

Layers = Iterator[dict[str, Tensor]]


def linear(layers: Layers, x: Tensor) -> Tensor:
    w = next(layers)
    return functional.linear(x, w["weight"], w["bias"])


def conv(layers: Layers, x: Tensor, stride: int, padding: int) -> Tensor:
    w = next(layers)
    x = functional.conv2d(x, w["weight"], None, stride, padding)
    return functional.batch_norm(x, w["mean"], w["variance"], w["gain"], w["bias"], training=True)


def norm(layers: Layers, x: Tensor) -> Tensor:
    w = next(layers)
    return functional.layer_norm(x, x.shape[-1:], w["gain"], w["bias"])


def resnet20(layers: Layers, x: Tensor) -> Tensor:
    x = conv(layers, x, 1, 1).relu_()
    for stride in (1, 1, 1, 2, 1, 1, 2, 1, 1):
        y = conv(layers, conv(layers, x, stride, 1).relu_(), 1, 1)
        x = y.add_(x if stride == 1 else conv(layers, x, stride, 0)).relu_()
    return linear(layers, functional.avg_pool2d(x, 8).flatten(1))


def transformer(layers: Layers, x: Tensor) -> Tensor:
    x = functional.embedding(x, next(layers)["tokens"]) + next(layers)["places"]
    for _ in range(4):
        y = norm(layers, x)
        q, k, v = (linear(layers, y).unflatten(2, (4, -1)).transpose(1, 2) for _ in range(3))
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + linear(layers, y.transpose(1, 2).flatten(2))
        x = x + linear(layers, functional.gelu(linear(layers, norm(layers, x))))
    return linear(layers, norm(layers, x)).flatten(0, 1)


def resident_kb(field: str) -> int:
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field))


def main() -> None:
    name, steps, folder, threads, dtype, *channels_last = sys.argv[1:]
    torch.set_num_threads(int(threads))

    def load(file: str) -> dict[str, Tensor]:
        def convert(t: Tensor) -> Tensor:
            t = t.to(getattr(torch, dtype)) if t.is_floating_point() else t
            return t.to(memory_format=torch.channels_last) if channels_last and t.dim() == 4 else t

        saved = np.load(f"{folder}/{file}.npz")
        return {key: convert(torch.from_numpy(saved[key])) for key in saved}

    weights = load("weights0")
    groups = itertools.groupby(weights, lambda key: key.split(".")[0])
    layers = [{key.split(".")[1]: weights[key] for key in keys} for _, keys in groups]
    trained = [
        t.requires_grad_() for key, t in weights.items() if not key.endswith(("mean", "variance"))
    ]
    network: Callable[[Layers, Tensor], Tensor] = resnet20 if name == "resnet20" else transformer
    optimizer = (
        torch.optim.SGD(trained, 0.01, 0.9, weight_decay=1e-4, fused=True)
        if network is resnet20
        else torch.optim.AdamW(trained, fused=True)
    )
    before = resident_kb("VmRSS") if sys.platform == "linux" else 0
    print(f"held {before}")
    for step in range(int(steps)):
        batch = load(f"batch{step}")
        start = time.perf_counter()
        loss = functional.cross_entropy(network(iter(layers), batch["x"]), batch["y"].flatten())
        loss.backward()
        if network is transformer:
            torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.step()
        optimizer.zero_grad()
        print(loss.item(), 1000 * (time.perf_counter() - start))


main()
