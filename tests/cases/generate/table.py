"""Expressions, and the lines of the table that they become. ../README.md has the format."""

import json
import math
import re
from dataclasses import dataclass

import numpy as np
from references import REFERENCES

MOST_LISTED = 24  # a longer exact answer is written as its hash
MOST_SAMPLED = 40  # a longer inexact answer is sampled

lines = []


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple


def call(name, *arguments):
    return Call(name, arguments)


def spell(item):
    if isinstance(item, Call):
        return "(" + " ".join([item.name, *map(spell, item.arguments)]) + ")"
    if isinstance(item, dict):
        return "{" + " ".join(f"{key} {spell(value)}" for key, value in item.items()) + "}"
    if isinstance(item, list | tuple | np.ndarray):
        return "[" + " ".join(map(spell, item)) + "]"
    if item is None or isinstance(item, bool):
        return json.dumps(item)
    if isinstance(item, float | np.floating):
        return str(np.float32(item)).removesuffix(".0")
    return str(item)


def evaluate(item):
    if isinstance(item, list):
        return [evaluate(part) for part in item]
    if not isinstance(item, Call):
        return item
    with np.errstate(all="ignore"):
        result = np.asarray(REFERENCES[item.name](*map(evaluate, item.arguments)))
        return result.astype(np.int64 if result.dtype.kind == "i" else np.float32)


def hash_of(values):
    """FNV-1a over 32-bit words, folded after each so that high bits reach low ones."""
    if values.dtype == np.float32:
        values = np.where(np.isnan(values), np.float32("nan"), values)
    state = 0x811C9DC5
    for word in values.view(np.uint32).tolist():
        state = (state ^ word) * 0x01000193 & 0xFFFFFFFF
        state ^= state >> 15
    return state


def write(expression, kind, answer, *details):
    dtype = "i64" if answer.dtype == np.int64 else "f32"
    lines.append(f"{spell(expression)} {spell(call(kind, dtype, answer.shape, *details))}")


def exact(name, *arguments):
    """Every bit is settled, but for a NaN's."""
    expression = call(name, *arguments)
    answer = evaluate(expression)
    if answer.size > MOST_LISTED:
        write(expression, "hash", answer, hash_of(answer.ravel()))
    else:
        write(expression, "bits", answer, answer.ravel())


def equal(name, *arguments):
    """Exact, but the references themselves differ on the sign of a zero."""
    expression = call(name, *arguments)
    answer = evaluate(expression)
    write(expression, "equal", answer, answer.ravel())


def near(ulps=0, absolute=0.0, sampled=True):
    """Makes cases whose error is within `ulps`, or else within `absolute`."""

    def case(name, *arguments):
        expression = call(name, *arguments)
        answer = evaluate(expression)
        step = max(1, math.ceil(answer.size / MOST_SAMPLED)) if sampled else 1
        while answer.size and math.gcd(step, answer.size) > 1:  # or it would stay in a few columns
            step += 1
        write(expression, "near", answer, answer.ravel()[::step], step, ulps, absolute)

    return case


def fails(code, *mentions):
    """Makes cases whose problem has this code, and a text with each of `mentions` in it."""

    def case(name, *arguments, blamed=None):
        operation = blamed or re.sub("_(with|custom|i64)$", "", name)
        texts = [json.dumps(text) for text in (f"{operation}: ", *mentions)]
        lines.append(f"{spell(call(name, *arguments))} {spell(call('fails', code, texts))}")

    return case


out_of_bounds = fails("AXIS_OUT_OF_BOUNDS")
invalid = fails("INVALID_ARGUMENT")


def passes_failure_on(name, *arguments):
    """For a case with `failed()` among its arguments."""
    fails("SHAPE_MISMATCH", "[2] and [3]")(name, *arguments, blamed="add")
