"""Small models with one output, held to exact bits on every back end."""

import hashlib

import numpy as np
from cases import Case, run
from harness import HOST, ModelTest
from onnx import TensorProto, helper, numpy_helper

F32 = np.float32
MICROSOFT = "com.microsoft"


def random(*seed):
    return np.random.default_rng([abs(int(part)) for part in seed])


def reals(rng, *shape):
    """From -2 to 2, out of integers, which every version of NumPy draws alike."""
    return (rng.integers(-(2**22), 2**22, shape) / 2**21).astype(F32)


def node(operator, inputs, output="y", **attributes):
    domain = MICROSOFT if operator in ("MatMulNBits", "GatherBlockQuantized") else ""
    return helper.make_node(operator, inputs, [output], "layer", domain=domain, **attributes)


def storable(tensors):
    """A .npy file cannot hold 4-bit integers, and a port takes them as bytes."""
    return {name: x.astype(np.int8) if "int4" in x.dtype.name else x for name, x in tensors.items()}


def case_of(nodes, inputs, constants, output=TensorProto.FLOAT):
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    weights = [numpy_helper.from_array(x, name) for name, x in constants.items()]
    graph = helper.make_graph(
        nodes, "g", ports, [helper.make_tensor_value_info("y", output, None)], weights
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    return Case(helper.make_model(graph, opset_imports=opsets, ir_version=10), storable(inputs))


def multiply_add(a, b, c, arithmetic):
    if arithmetic == "unfused":
        return a * b + c
    # The product is exact in float64. Rounding the sum to odd makes the second rounding right.
    product, addend = a.astype(float) * b, c.astype(float)
    total = product + addend
    rest = total - product
    error = (product - (total - rest)) + (addend - rest)
    is_even = (total.view(np.int64) & 1 == 0) & (error != 0) & np.isfinite(total)
    return np.where(is_even, np.nextafter(total, np.copysign(np.inf, error)), total).astype(F32)


def chained(x, weights, arithmetic):
    """The documented product: one chain of multiply-adds in increasing k."""
    y = np.zeros((*x.shape[:-1], weights.shape[1]), F32)
    for k, row in enumerate(weights.astype(F32)):
        y = multiply_add(x[..., k, None], row, y, arithmetic)
    return y


def pack(codes, bits):
    """Each row as bytes, the first code in the lowest bits."""
    each = 8 // bits
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % each)])
    return sum(codes[..., i::each] << i * bits for i in range(each)).astype(np.uint8)


def settings():
    """The host and the environment of each run: all back ends, and a model that is saved first."""
    for arithmetic in ("fused", "unfused"):
        chosen = {"ISO_ARITHMETIC": arithmetic, "ISO_THREADS": "2"}
        yield HOST, chosen
        if HOST == "native":
            yield "resaved", chosen | {"ISO_THREADS": "1", "ISO_BYTE_DOT": "off"}
            yield HOST, chosen | {"ISO_BACKEND": "scalar"}
            yield HOST, chosen | {"ISO_BACKEND": "avx2", "ISO_THREADS": "3"}


def declared(case):
    """The type of the output. A port of 4-bit integers has bytes."""
    dtype = helper.tensor_dtype_to_np_dtype(case.model.graph.output[0].type.tensor_type.elem_type)
    return dtype.name.replace("int4", "int8") if "int4" in dtype.name else dtype


class ExactTest(ModelTest):
    def assert_bits(self, cases, answers_in):
        """`answers_in` gives each case's answer in an arithmetic. Returns a hash per arithmetic."""
        answers, hashes = {name: list(answers_in(name)) for name in ("fused", "unfused")}, {}
        for host, environment in settings():
            arithmetic, digest = environment["ISO_ARITHMETIC"], hashlib.sha256()
            with run(cases, host, **environment) as results:
                if "no back end" in results[0].problem:
                    continue
                for index, (result, y) in enumerate(zip(results, answers[arithmetic], strict=True)):
                    where = f"case {index}, {host}, {environment}"
                    self.assertEqual(result.problem, "", where)
                    actual = result.outputs["y"]
                    np.testing.assert_array_equal(
                        actual, y.astype(declared(cases[index])), where, strict=True
                    )
                    digest.update(actual.astype(F32).tobytes())
            hashes[arithmetic] = digest.hexdigest()[:16]
        return hashes

    def assert_refuses(self, *pairs):
        with run([case for case, _ in pairs], HOST) as results:
            for (_, words), result in zip(pairs, results, strict=True):
                self.assertIn(words, result.problem)
                self.assertIn('"layer"', result.problem)
