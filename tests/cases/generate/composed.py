"""Cases for rounding, statistics, sorting, selecting, einsum and conv1d, and what each means."""

import warnings

import numpy as np
import torch
import torch.nn.functional as F
from axes import along_axis, moves
from inputs import (
    INF,
    NAN,
    any_bits,
    eighths,
    extremes,
    failed,
    floats,
    integers,
    longs,
    random,
    special_rows,
    specials,
    views,
)
from references import REFERENCES, arg_top_k, f32, promoted, wide
from table import call, equal, exact, fails, invalid, near, out_of_bounds, passes_failure_on

warnings.filterwarnings("ignore", "Degrees of freedom")
mismatch = fails("SHAPE_MISMATCH")


def over(function):
    return lambda x, axes, keepdim: function(x, tuple(axes) or None, keepdims=keepdim)


def arg_sort(x, axis, descending):
    return arg_top_k(x, x.shape[axis], axis) if descending else np.argsort(x, axis, kind="stable")


def scatter(function):
    def reference(x, indices, updates, axis):
        x, updates = (torch.tensor(t.copy()) for t in promoted(x, updates))
        return function(x, axis, torch.tensor(indices % x.shape[axis]), updates).numpy()

    return reference


def whole_number(function):
    return lambda x: x if x.dtype == np.int64 else function(x)


REFERENCES |= {
    "floor": whole_number(np.floor),
    "ceil": whole_number(np.ceil),
    "round": whole_number(np.rint),
    "mean_dims": lambda x, *rest: over(np.mean)(np.float64(x), *rest),
    "max_dims": over(np.max),
    "min_dims": over(np.min),
    "variance": lambda x, axes, correction, keepdim: np.var(
        np.float64(x), tuple(axes) or None, ddof=correction, keepdims=keepdim
    ),
    "norm": lambda x, order, axes, keepdim: torch.linalg.vector_norm(
        wide(x), order, axes or None, keepdim
    ).numpy(),
    "argmin": np.argmin,
    "argmax_with": lambda x, axis, keepdim: np.argmax(x, axis, keepdims=keepdim),
    "argmin_with": lambda x, axis, keepdim: np.argmin(x, axis, keepdims=keepdim),
    "cumsum": lambda x, axis: np.cumsum(x + 0, axis),
    "arg_sort": arg_sort,
    "sort": lambda x, axis, descending: np.take_along_axis(x, arg_sort(x, axis, descending), axis),
    "squeeze": lambda x, axes: np.squeeze(x, tuple(axes) or None),
    "unsqueeze": np.expand_dims,
    "stack": lambda parts, axis: np.stack(promoted(*parts), axis),
    "split": lambda x, sizes, axis, part: np.split(x, np.cumsum(sizes), axis)[part],
    "gather_elements": lambda x, indices, axis: torch.gather(
        torch.tensor(x.copy()), axis, torch.tensor(indices % x.shape[axis])
    ).numpy(),
    "scatter_elements": scatter(torch.scatter),
    "scatter_add": scatter(torch.scatter_add),
    "boolean_mask": lambda x, mask: x[mask != 0],
    "one_hot": lambda indices, classes: np.eye(classes, dtype=f32)[indices],
    "tril": np.tril,
    "triu": np.triu,
    "einsum": lambda equation, operands: np.einsum(equation.strip('"'), *promoted(*operands)),
    "conv1d": lambda x, weights, bias, *rest: F.conv1d(
        wide(x), wide(weights), wide(bias), *rest
    ).numpy(),
}


def rounding(name):
    halves = floats([0.5, 1.5, 2.5, -0.5, -1.5, -0.3, 8388607.5, 0.49999997])
    for x in [random(), random(0), random(67), any_bits(301), specials(), halves, extremes()]:
        exact(name, x)
    passes_failure_on(name, failed())


def over_axes(case, name, arguments):
    for keepdim in [False, True]:
        for axes in [[], [1], [2, 0], [-1]]:
            case(name, random(3, 5, 7), *arguments(axes), keepdim)
    for x in [*views(3, 5, 7), integers(2, 3, 4), random(0, 2, 3), random(2, 3, 1100)]:
        case(name, x, *arguments([1, 2]), True)
    out_of_bounds(name, random(2, 3), *arguments([2]), False)
    fails("DUPLICATE_AXIS")(name, random(2, 3), *arguments([1, -1]), False)
    passes_failure_on(name, failed(), *arguments([]), False)


def reduction(name):
    over_axes(near(4, 2e-7) if name == "mean_dims" else exact, name, lambda axes: [axes])


def variance(name):
    over_axes(near(32), name, lambda axes: [axes, 1])
    near(8)(name, call("add_scalar", eighths(4, 16), 4096), [1], 0, False)
    exact(name, random(3, 1), [1], 1, False)
    exact(name, floats([1, 2]), [], 5, False)
    exact(name, random(), [], 0, False)


def norm(name):
    over_axes(near(32), name, lambda axes: [2, axes])
    for order in [1, 2, 3, 1.5, INF]:
        near(32)(name, random(4, 19), order, [1], False)
        exact(name, floats([0, -0.0, NAN, 1, -INF, 1], [3, 2]), order, [1], False)
    exact(name, random(2, 0), 2, [1], False)
    for order in [0, 0.5, NAN]:
        invalid(name, random(3), order, [], False)


def argmin(name):
    along_axis(exact, name, source=eighths)
    exact(name, extremes(3, 2), 1)
    fails("INVALID_ARGUMENT", "[3, 0]")(name, random(3, 0), 1)


def place_of_extreme(name):
    for axis, x in enumerate(views(3, 5, 7, source=eighths)):
        exact(name, x, axis % 3, axis != 1)
    out_of_bounds(name, random(2, 3), 2, True)


def cumsum(name):
    along_axis(exact, name)
    exact(name, extremes(), 0)
    exact(name, random(3, 0), 1)


def sort(name):
    for descending in [False, True]:
        for shape, axis in [([1], 0), ([3, 67], -1), ([19, 3], 0), ([1500], 0), ([2, 0], 1)]:
            exact(name, eighths(*shape), axis, descending)
        for x in [*views(3, 5, 7), special_rows(), specials(2, 6), extremes(1, 6)]:
            exact(name, x, 1, descending)
    out_of_bounds(name, random(2, 3), 2, False)
    passes_failure_on(name, failed(), 0, False)


def squeeze(name):
    for axes in [[], [0], [-2, 0]]:
        exact(name, random(1, 3, 1, 2), axes)
    moves(name, [])
    exact(name, random(1, 1), [])
    exact(name, random(0, 1), [1])
    fails("SHAPE_MISMATCH", "[1, 3]")(name, random(1, 3), [1])
    out_of_bounds(name, random(1), [1])
    fails("DUPLICATE_AXIS")(name, random(1, 3), [0, -2])


def unsqueeze(name):
    moves(name, -2)
    for shape, axis in [([], 0), ([], -1), ([2, 3], 2), ([0], 0)]:
        exact(name, random(*shape), axis)
    out_of_bounds(name, random(2), 2)
    fails("LIMIT_EXCEEDED")(name, random(*[1] * 8), 0)


def stack(name):
    for axis in [0, 2, -1]:
        exact(name, list(views(3, 5, 7)), axis)
    for parts in [[random()], [random(0), random(0)], [random(6), extremes()]]:
        exact(name, parts, 0)
    fails("SHAPE_MISMATCH", "[2, 3]", "[1, 3]")(name, [random(2, 3), random(1, 3)], 0)
    invalid(name, [], 0)
    out_of_bounds(name, [random(2), random(2)], 2)
    passes_failure_on(name, [random(2), failed()], 0)


def split(name):
    """The last argument says which part is the answer."""
    moves(name, [1, 2], 1, 1)
    for part in range(4):
        exact(name, random(2, 9), [2, 0, 3, 4], -1, part)
    for sizes in [[2, 2], [3, 3], [6, -1], [2**63 - 1, 2**63 - 1, 7]]:
        fails("SHAPE_MISMATCH", "[5]")(name, random(5), sizes, 0, 1)
    out_of_bounds(name, random(5), [5], 1, 0)


def by_element(name):
    blamed = "gather_elements" if name == "gather_elements" else "scatter_elements"

    def operands(x, indices, source=eighths):
        return [x, indices] + [source(*indices.arguments[0])] * (blamed == "scatter_elements")

    for axis, shape in [(0, [6, 4, 5]), (1, [2, 9, 3]), (-1, [3, 4, 1]), (1, [3, 0, 5])]:
        exact(name, *operands(eighths(3, 4, 5), integers(*shape, low=-3, high=3)), axis)
    for x in [*views(3, 4, 5, source=eighths), integers(3, 4, 5)]:
        exact(name, *operands(x, integers(3, 2, 5, low=0, high=4)), 1)
    for x in [extremes(), random(6)]:
        exact(name, *operands(x, longs([5, 0, 2]), integers), 0)
    for code, indices, axis in [
        ("INDEX_OUT_OF_BOUNDS", longs([3], [1, 1]), 1),
        ("INDEX_OUT_OF_BOUNDS", longs([-4], [1, 1]), 1),
        ("SHAPE_MISMATCH", longs([0]), 1),
        ("SHAPE_MISMATCH", longs([0, 0, 0], [3, 1]), 1),
        ("TYPE_MISMATCH", floats([0], [1, 1]), 1),
        ("AXIS_OUT_OF_BOUNDS", longs([0], [1, 1]), 2),
    ]:
        fails(code)(name, *operands(random(2, 3), indices), axis, blamed=blamed)
    passes_failure_on(name, *operands(failed(), longs([0])), 0)


def boolean_mask(name):
    moves(name, floats([0, 0.5]))
    for shape in [[3], [3, 5], [3, 5, 7]]:
        exact(name, random(3, 5, 7), integers(*shape, low=0, high=2))
    exact(name, random(4), floats([NAN, -0.0, -2, 0]))
    exact(name, random(2, 3), floats([0, 0]))
    exact(name, random(0, 3), random(0))
    for shape in [[3], [], [2, 3, 1]]:
        fails("SHAPE_MISMATCH", "[2, 3]", str(shape))(name, random(2, 3), random(*shape))
    passes_failure_on(name, random(2), failed())


def one_hot(name):
    for shape in [[], [0], [5], [3, 19]]:
        exact(name, integers(*shape, low=-4, high=4), 4)
    fails("INDEX_OUT_OF_BOUNDS", "4")(name, longs([0, 4]), 4, blamed="gather")
    fails("TYPE_MISMATCH")(name, floats([0]), 4, blamed="gather")
    invalid(name, longs([0]), 0)
    passes_failure_on(name, failed(), 3)


def triangle(name):
    moves(name, 0)
    for diagonal in [-9, -2, 1, 4, 9]:
        exact(name, random(4, 5), diagonal)
    exact(name, random(0, 3), 0)
    mismatch(name, random(3), 0)


def einsum(name):
    for equation, *shapes in [
        ("ij,jk->ik", [3, 19], [19, 5]),
        ("ij,jk", [3, 4], [4, 5]),
        ("bhqd,bhkd->bhqk", [2, 3, 4, 5], [2, 3, 6, 5]),
        ("...ij,...j->...i", [2, 1, 3, 4], [5, 4]),
        ("i,j->ji", [3], [4]),
        ("ii", [4, 4]),
        ("iji->ij", [3, 2, 3]),
        ("ab, bc, cd -> da", [2, 3], [3, 4], [4, 2]),
        (",i->", [], [5]),
        ("ij,jk", [0, 2], [2, 3]),
    ]:
        equal(name, f'"{equation}"', [eighths(*shape) for shape in shapes])
    exact(name, '"ij,jk"', [longs([2**40 + 1, 3], [1, 2]), integers(2, 3)])
    equal(name, '"ij,jk"', [integers(2, 3), eighths(3, 2)])
    for equation in ["ij,jk", "ij", "ij,kj,l", "ij,kj->ii", "ij,kj->z", "i1,kj", "ijk,kj"]:
        fails("SHAPE_MISMATCH", equation)(name, f'"{equation}"', [random(2, 3), random(4, 3)])
    mismatch(name, '"i"', [])
    passes_failure_on(name, '",i"', [failed(), random(2)])
    passes_failure_on(name, '"i,i"', [random(2), failed()])


def conv1d(name):
    for shape, weights, *options in [
        ([2, 3, 19], [5, 3, 3], 1, 1, 1, 1),
        ([3, 40], [4, 3, 5], 2, 0, 3, 1),
        ([1, 6, 11], [6, 1, 3], 1, 2, 2, 6),
        ([2, 4, 7], [6, 2, 1], 3, 0, 1, 2),
        ([0, 2, 5], [1, 2, 2], 1, 0, 1, 1),
    ]:
        equal(name, eighths(*shape), eighths(*weights), eighths(weights[0]), *options)
    equal(name, eighths(1, 3), eighths(1, 1, 3), None, 1, 0, 1, 1)
    fails("SHAPE_MISMATCH", "[5]")(name, random(5), random(1, 1, 2), None, 1, 0, 1, 1)
    mismatch(name, random(2, 5), random(1, 3, 2), None, 1, 0, 1, 1)
    invalid(name, random(1, 5), random(1, 1, 2), None, 0, 0, 1, 1)
    passes_failure_on(name, random(1, 5), random(1, 1, 2), failed(), 1, 0, 1, 1)


WRITERS = {
    "floor ceil round": rounding,
    "mean_dims max_dims min_dims": reduction,
    "variance": variance,
    "norm": norm,
    "argmin": argmin,
    "argmax_with argmin_with": place_of_extreme,
    "cumsum": cumsum,
    "sort arg_sort": sort,
    "squeeze": squeeze,
    "unsqueeze": unsqueeze,
    "stack": stack,
    "split": split,
    "gather_elements scatter_elements scatter_add": by_element,
    "boolean_mask": boolean_mask,
    "one_hot": one_hot,
    "tril triu": triangle,
    "einsum": einsum,
    "conv1d": conv1d,
}
