"""Cases for the parts of transformers, and their references."""

import numpy as np
import torch
import torch.nn.functional as F
from inputs import INF, failed, floats, integers, random, views
from layers import mismatch
from references import REFERENCES, wide
from table import call, exact, invalid, near, out_of_bounds, passes_failure_on

WORD = 0xFFFFFFFF


def rotated(x, cosines, sines, interleaved):
    pairs = cosines.shape[-1]
    a = slice(0, 2 * pairs, 2) if interleaved else slice(pairs)
    b = slice(1, 2 * pairs, 2) if interleaved else slice(pairs, 2 * pairs)
    y = x.copy()
    y[..., a] = x[..., a] * cosines - x[..., b] * sines
    y[..., b] = x[..., b] * cosines + x[..., a] * sines
    return y


def attended(q, k, v, mask, options):
    queries, keys = q.shape[-2], k.shape[-2]
    bias = np.zeros([queries, keys])
    if mask is not None:
        bias = bias + (mask if mask.dtype.kind == "f" else np.where(mask, 0, -INF))
    if options.get("causal"):
        bias = np.where(np.tri(queries, keys, keys - queries), bias, -INF)
    if q.ndim > 2 and k.ndim > 2:
        k, v = (t.repeat(q.shape[-3] // t.shape[-3], -3) for t in (k, v))
    k, v = (np.broadcast_to(t, q.shape[:-2] + t.shape[-2:]).copy() for t in (k, v))
    return F.scaled_dot_product_attention(
        wide(q), wide(k), wide(v), torch.tensor(bias), scale=options.get("scale")
    ).numpy()


def uniform(seed, step, index):
    """From Philox 4x32-10."""
    k0, k1, (a, b, c, d) = seed, 0, (index // 4, 0, step, 0)
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (second >> 32) ^ b ^ k0, second & WORD, (first >> 32) ^ d ^ k1, first & WORD
        k0, k1 = (k0 + 0x9E3779B9) & WORD, (k1 + 0xBB67AE85) & WORD
    return (([a, b, c, d][index % 4] >> 9) + 0.5) / 2**23


def sampled(logits, temperature, options):
    if temperature == 0:
        return logits.argmax(-1)
    lines = logits.reshape(-1, logits.shape[-1]).astype(np.float64) / temperature
    seed, step = options.get("seed", 0), options.get("step", 0)
    chosen = []
    for number, line in enumerate(lines):
        best = np.argsort(-line)[: options.get("top_k")]
        chances = torch.tensor(line[best]).softmax(0).numpy()
        best = best[: np.searchsorted(chances.cumsum(), options.get("top_p", 2)) + 1]
        noise = [-np.log(-np.log(uniform(seed, step, number * len(line) + int(i)))) for i in best]
        chosen.append(best[np.argmax(line[best] + noise)])
    return np.array(chosen, np.int64).reshape(logits.shape[:-1])


REFERENCES |= {
    "rms_norm": lambda x, w, eps: F.rms_norm(wide(x), x.shape[-1:], wide(w), eps).numpy(),
    "rotary": rotated,
    "attention": attended,
    "sample": sampled,
}


def rms_norm(name):
    case = near(8, 1e-6)
    for shape in [[5], [3, 1], [2, 3, 19], [0, 3], [3, 1025], [301, 57]]:
        case(name, random(*shape), random(shape[-1]), 1e-5)
    for x in views(3, 5, 7):
        case(name, x, None, 0.5)
    mismatch([2, 3], [2])(name, random(2, 3), random(2), 1e-5)
    out_of_bounds(name, random(), None, 1e-5)
    invalid(name, random(2), None, -1)
    passes_failure_on(name, failed(), None, 1e-5)


def rotary(name):
    for interleaved in [False, True]:
        for x, angles in [([2], [1]), ([2, 3, 5, 64], [5, 32]), ([2, 3, 43], [2, 1, 19])]:
            exact(name, random(*x), random(*angles), random(*angles), interleaved)
        exact(name, random(0, 4), random(2), random(2), interleaved)
        exact(name, random(2, 3), random(0), random(0), interleaved)
        for x in views(3, 5, 8):
            exact(name, x, random(5, 4), call("swap_axes", random(4, 5), 0, 1), interleaved)
    mismatch([3], [2, 5])(name, random(2, 5), random(3), random(3), False)
    mismatch([2], [1])(name, random(2, 5), random(2), random(1), False)
    mismatch([3, 2], [2, 4])(name, random(2, 4), random(3, 2), random(3, 2), True)
    mismatch([])(name, random(), random(), random(), False)
    passes_failure_on(name, random(2), failed(), random(1), False)


def attention(name):
    case = near(8, 1e-5)
    for queries, keys, depth in [(1, 1, 1), (1, 37, 16), (4, 1030, 32), (70, 70, 5), (66, 131, 16)]:
        q, k, v = random(2, 4, queries, depth), random(2, 2, keys, depth), random(2, 2, keys, 48)
        case(name, q, k, v, None, {})
        case(name, q, k, v, None, {"causal": True})
        case(name, q, k, v, random(4, queries, keys), {"scale": 0.1, "causal": True})
        case(name, q, k, v, integers(2, 1, 1, keys, low=0, high=2), {})
    case(
        name,
        random(3, 16),
        random(5, 16),
        random(5, 16),
        integers(5, low=0, high=3),
        {"causal": True},
    )
    case(name, random(9, 4), random(2, 4), random(2, 3), None, {"causal": True})
    case(name, random(2, 16), random(2, 16), random(2, 16), floats([-INF, 0], [2, 1]), {})
    case(name, random(2, 3, 2, 2, 16), random(3, 1, 7, 16), random(1, 7, 16), None, {})
    case(name, random(2, 0, 4), random(2, 3, 4), random(2, 3, 4), None, {})
    for x in views(2, 5, 16):
        case(name, x, x, x, None, {})
    for k, v in [([2, 5, 3], [2, 5, 4]), ([2, 5, 4], [2, 6, 4]), ([3, 5, 4], [3, 5, 4])]:
        mismatch(k, v)(name, random(4, 3, 4), random(*k), random(*v), None, {})
    mismatch([0, 4])(name, random(3, 4), random(0, 4), random(0, 4), None, {})
    mismatch([4])(name, random(4), random(5, 4), random(5, 4), None, {})
    mismatch([4], [3, 5])(name, random(3, 4), random(5, 4), random(5, 4), random(4), {})
    invalid(name, random(3, 4), random(5, 4), random(5, 4), None, {"scale": INF})
    passes_failure_on(name, random(1, 1), random(1, 1), random(1, 1), failed(), {})


def sample(name):
    for temperature in [0, 0.3, 1, 5]:
        exact(name, random(20, 67), temperature, {"seed": 3})
    for options in [{"top_k": 1}, {"top_k": 5}, {"top_k": 99}, {"top_p": 0.01}, {"top_p": 0.3}]:
        exact(name, random(2, 30, 50), 2, options | {"step": 7})
    exact(name, random(100, 50), 0.7, {"top_k": 9, "top_p": 0.5, "seed": 1, "step": 2})
    exact(name, floats([-INF, 0, -INF]), 1, {"top_p": 1})
    exact(name, random(0, 3), 1, {})
    invalid(name, random(3), -1, {})
    invalid(name, random(3), 1, {"top_k": -1})
    invalid(name, random(3), 1, {"top_p": 1.5})
    invalid(name, random(2, 0), 1, {})
    passes_failure_on(name, failed(), 1, {})


WRITERS = {"rms_norm": rms_norm, "rotary": rotary, "attention": attention, "sample": sample}
