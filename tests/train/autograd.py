"""Evaluates an expression in PyTorch, and spells it with its gradients as a line of text."""

import math
import sys
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

sys.path.append(str(Path(__file__).parents[1] / "cases" / "generate"))
from recurrent import recurrent
from references import ACTIVATIONS
from references import words as numpy_words

MOST_SAMPLED = 12
lines, leaves = [], []


def words(shape, seed):
    return torch.tensor(np.asarray(numpy_words(shape, seed), np.int64))


def spread(shape, seed):
    return (words(shape, seed) >> 8).double() * 2**-22 - 2


def leaf(t):
    leaves.append(t.requires_grad_())
    return t


def conv(x, w, b, o):
    top, left, bottom, right = o["padding"]
    x = F.pad(x, [left, right, top, bottom])
    return F.conv2d(x, w, b, o["stride"], 0, o["dilation"], o["groups"])


def conv_transpose(x, w, b, o):
    top, left, bottom, right = o["padding"]
    y = F.conv_transpose2d(x, w, None, o["stride"], 0, 0, o["groups"], o["dilation"])
    y = F.pad(y, [0, o["output_padding"][1], 0, o["output_padding"][0]])
    y = F.pad(y, [-left, -right, -top, -bottom])
    return y if b is None else y + b[:, None, None]


def padded(t, before, after, value=None):
    for axis, extent in enumerate(t.shape):
        places = torch.arange(-before[axis], extent + after[axis])
        t = t.index_select(axis, places.clamp(0, extent - 1))
        inside = ((places >= 0) & (places < extent)).reshape([-1] + [1] * (t.dim() - axis - 1))
        t = t if value is None else t.where(inside, value)
    return t


def batch_norm(x, mean, variance, weight, bias, eps):
    y = (x.movedim(int(x.dim() != 3), -1) - mean) / (variance + eps).sqrt()
    y = y * (1 if weight is None else weight) + (0 if bias is None else bias)
    return y.movedim(-1, int(x.dim() != 3))


def batch_norm_training(x, weight, bias):
    return F.batch_norm(x[None] if x.dim() == 3 else x, None, None, weight, bias, True).view(
        x.shape
    )


def resize(x, height, width, mode):
    return F.interpolate(x, [height, width], mode=mode)


def rotary(x, cosines, sines, interleaved):
    n = cosines.shape[-1]
    a, b = (
        (x[..., : 2 * n : 2], x[..., 1 : 2 * n : 2])
        if interleaved
        else (x[..., :n], x[..., n : 2 * n])
    )
    sides = torch.stack(
        [a * cosines - b * sines, b * cosines + a * sines], -1 if interleaved else -2
    )
    return torch.cat([sides.flatten(-2), x[..., 2 * n :]], -1)


def attention(q, k, v, mask, causal):
    if mask is not None and not mask.is_floating_point():
        mask = torch.zeros(mask.shape).double().masked_fill(mask == 0, -math.inf)
    if causal:
        later = torch.full([q.shape[-2], k.shape[-2]], -math.inf).double()
        mask = later.triu(1 + k.shape[-2] - q.shape[-2]) + (0 if mask is None else mask)
    return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)


def stft(signal, window, hop):
    bins = torch.stft(signal, len(window), hop, None, window, False, return_complex=True)
    return torch.view_as_real(bins.mT.contiguous())


REFERENCES = {
    **ACTIVATIONS,
    "random": lambda shape, seed: leaf(spread(shape, seed)),
    "eighths": lambda shape, seed: leaf((words(shape, seed) % 17).double() / 8 - 1),
    "integers": lambda shape, seed, low, high: low + words(shape, seed) % (high - low),
    "from_list_i64": lambda shape, values: torch.tensor(values).reshape(shape),
    "add_scalar": torch.add,
    "mul_scalar": torch.mul,
    "sub_scalar": torch.sub,
    "div_scalar": torch.div,
    "leaky_relu": F.leaky_relu,
    "less": lambda a, b: (a < b).double(),
    "select": lambda mask, a, b: torch.where(mask != 0, a, b),
    "sum_axis": torch.sum,
    "mean_axis": torch.mean,
    "max_axis": torch.amax,
    "min_axis": torch.amin,
    "sum_dims": torch.sum,
    "reduce_to": torch.Tensor.sum_to_size,
    "normalize": lambda t, axis: F.normalize(t, dim=axis),
    "top_k": lambda t, k, axis: t.sort(dim=axis, descending=True, stable=True)[0].narrow(
        axis, 0, k
    ),
    "transpose": torch.permute,
    "swap_axes": torch.swapaxes,
    "slice": lambda t, axis, start, n, step: t.index_select(axis, start + step * torch.arange(n)),
    "set_slice": lambda t, axis, at, part: t.slice_scatter(part, axis, at, at + part.shape[axis]),
    "write_flat": lambda t, at, x: t.flatten().index_fill(0, torch.tensor(at), x).view(t.shape),
    "gather": lambda t, indices, axis: t[(slice(None),) * axis + (indices,)],
    "pad": padded,
    "pad_edge": padded,
    "pad_reflect": lambda t, before, after: F.pad(
        t, [before[2], after[2], before[1], after[1]], "reflect"
    ),
    "stft": stft,
    "lstm": lambda *arguments: recurrent("lstm", *arguments),
    "gru": lambda *arguments: recurrent("gru", *arguments),
    "linear": F.linear,
    "conv2d": lambda x, w, b, stride, pad, f: ACTIVATIONS[f](F.conv2d(x, w, b, stride, pad)),
    "conv2d_with": conv,
    "conv_transpose2d": conv_transpose,
    "max_pool2d_with": F.max_pool2d,
    "avg_pool2d": F.avg_pool2d,
    "upsample_nearest": lambda x, scale: F.interpolate(x, scale_factor=scale),
    "resize": resize,
    "batch_norm": batch_norm,
    "batch_norm_training": batch_norm_training,
    "layer_norm": lambda x, w, b, eps: F.layer_norm(x, x.shape[-1:], w, b, eps),
    "rms_norm": lambda x, w, eps: F.rms_norm(x, x.shape[-1:], w, eps),
    "rotary": rotary,
    "attention": attention,
    "cross_entropy": lambda x, y, smoothing: F.cross_entropy(x, y, label_smoothing=smoothing),
    "binary_cross_entropy": F.binary_cross_entropy,
    "binary_cross_entropy_with_logits": F.binary_cross_entropy_with_logits,
    "mean_squared_error": F.mse_loss,
    "mean_dims": torch.mean,
    "max_dims": torch.amax,
    "min_dims": torch.amin,
    "variance": lambda t, axes, correction, keep: t.var(axes, correction=correction, keepdim=keep),
    "norm": torch.linalg.vector_norm,
    "sort": lambda t, axis, descending: t.sort(dim=axis, descending=descending, stable=True)[0],
    "split": lambda t, sizes, axis, kept: t.split(sizes, axis)[kept],
    "gather_elements": lambda t, indices, axis: t.gather(axis, indices),
    "scatter_elements": lambda t, indices, updates, axis: t.scatter(axis, indices, updates),
    "scatter_add": lambda t, indices, updates, axis: t.scatter_add(axis, indices, updates),
    "boolean_mask": lambda t, mask: t[mask != 0],
}


def evaluate(item):
    if isinstance(item, tuple):
        return (REFERENCES.get(item[0]) or getattr(torch, item[0]))(*map(evaluate, item[1:]))
    return [evaluate(part) for part in item] if isinstance(item, list) else item


def spell(item):
    if isinstance(item, dict):
        return "{" + " ".join(f"{key} {spell(value)}" for key, value in item.items()) + "}"
    if isinstance(item, tuple | list):
        return ("({})" if isinstance(item, tuple) else "[{}]").format(" ".join(map(spell, item)))
    return "null" if item is None else str(item).lower()


def case(*expression):
    leaves.clear()
    result = evaluate(expression)
    loss = (result * spread(result.shape, 0)).sum()
    if loss.requires_grad:
        loss.backward()
    answer = []
    for t in leaves:
        values = (torch.zeros_like(t) if t.grad is None else t.grad).flatten().tolist()
        step = len(values) // MOST_SAMPLED | 1
        answer.append([step, *(f"{value:.7g}" for value in values[::step])])
    lines.append(f"{spell(expression)} {spell(answer)}\n")
