"""4-bit tensors, and the operators that read codes in blocks without multiplying in integers."""

import itertools

import numpy as np
import onnx
from cases import operations_of, run
from exact import F32, ExactTest, case_of, chained, node, pack, random, reals
from harness import in_onnx_runtime
from ml_dtypes import iinfo, int4, uint2, uint4
from onnx import TensorProto, helper


def codes_of(rng, dtype, *shape):
    return rng.integers(iinfo(dtype).min, iinfo(dtype).max + 1, shape).astype(dtype)


def spread(factors, axis, block, extent):
    return np.take(factors.astype(F32), np.arange(extent) // block, axis)


def quantized(rng, dtype, shape, axis, block, has_zero_points, scale_type=F32):
    """The constants w, s and perhaps z, and the floats that they stand for."""
    blocks = [-(-extent // block) if i == axis else extent for i, extent in enumerate(shape)]
    constants = {"w": codes_of(rng, dtype, *shape), "s": reals(rng, *blocks).astype(scale_type)}
    zero_points = codes_of(rng, dtype, *blocks) if has_zero_points else np.zeros(blocks)
    if has_zero_points:
        constants["z"] = zero_points
    centred = constants["w"].astype(F32) - spread(zero_points, axis, block, shape[axis])
    return constants, centred * spread(constants["s"], axis, block, shape[axis])


class DequantizedWeights(ExactTest):
    def product(self, dtype, depth, columns, block, is_gemm, has_zero_points):
        """Without a block, each column has a scale."""
        rng = random(depth, columns, block, is_gemm)
        shape, axis = ((columns, depth), 1) if is_gemm else ((depth, columns), 0)
        constants, w = quantized(rng, dtype, shape, axis, block or depth, has_zero_points)
        attributes = {"axis": axis, "block_size": block}
        if not block:
            constants |= {name: x.ravel() for name, x in constants.items() if name != "w"}
            attributes = {"axis": 1 - axis}
        nodes = [node("DequantizeLinear", list(constants), "wide", **attributes)]
        nodes.append(
            node("Gemm", ["x", "wide"], transB=1) if is_gemm else node("MatMul", ["x", "wide"])
        )
        x = reals(rng, 1 if columns % 4 else 7, depth)
        return case_of(nodes, {"x": x}, constants), x, w.T if is_gemm else w

    def test_a_product_takes_the_codes_as_they_are(self):
        sizes = [(320, 130, 32), (72, 37, 24), (1099, 64, 0), (1280, 250, 8)]
        kinds = itertools.product((int4, uint4, np.int8, np.uint8), sizes, (0, 1), (0, 1))
        products = [self.product(dtype, *size, *flags) for dtype, size, *flags in kinds]
        cases = [case for case, _, _ in products]
        hashes = self.assert_bits(cases, lambda name: [chained(x, w, name) for _, x, w in products])
        self.assertEqual(hashes, {"fused": "7014358d2961a8d9", "unfused": "315c595ad7f2d6ed"})
        for case in cases:
            self.assertEqual(operations_of(case.model), ["matmul (blocks)"])

    def test_other_blocks_are_dequantized_on_each_run(self):
        products = [self.product(int4, 50, 9, block, False, True) for block in (5, 16)]
        cases = [case for case, _, _ in products]
        self.assert_bits(cases, lambda name: [chained(x, w, name) for _, x, w in products])


class FourBits(ExactTest):
    def test_constants_inputs_casts_and_quantizing(self):
        cases, answers = [], []
        x = np.arange(-21, 22, dtype=F32) / 2
        for dtype, number in ((int4, TensorProto.INT4), (uint4, TensorProto.UINT4)):
            w, limits = codes_of(random(number), dtype, 3, 5), iinfo(dtype)
            widen = node("Cast", ["w"], to=TensorProto.FLOAT)
            listed = case_of([widen], {"x": x}, {})
            listed.model.graph.initializer.append(helper.make_tensor("w", number, w.shape, w))
            cases += [case_of([widen], {"x": x}, {"w": w}), listed, case_of([widen], {"w": w}, {})]
            answers += [w] * 3
            cases.append(case_of([node("Transpose", ["w"])], {"x": x}, {"w": w}, number))
            answers.append(w.T)
            narrow = node("Cast", ["x"], to=number)
            cases.append(case_of([narrow], {"x": np.arange(-40, 40)}, {}, number))
            answers.append((np.arange(-40, 40) - limits.min) % 16 + limits.min)

            factors = {"s": np.array(0.5, F32), "z": np.array(3, dtype)}
            there = node("QuantizeLinear", ["x", "s", "z"], "q")
            back = node("DequantizeLinear", ["q", "s", "z"])
            cases.append(case_of([there, back], {"x": x / 2}, factors))
            answers.append((np.clip(np.rint(x) + 3, limits.min, limits.max) - 3) / 2)
        self.assert_bits(cases, lambda _: answers)

    def test_saving_keeps_the_file_s_bytes(self):
        case, _, _ = DequantizedWeights().product(int4, 320, 130, 32, False, True)
        with run([case], "resaved") as (result,):
            saved = onnx.load(result.folder / "saved.onnx").graph.initializer
        described = [
            sorted((w.data_type, list(w.dims), w.raw_data) for w in weights)
            for weights in (saved, case.model.graph.initializer)
        ]
        self.assertEqual(*described)


def gathering(constants, indices, **attributes):
    names = ["w", "i", *list(constants)[1:]]
    output = helper.np_dtype_to_tensor_dtype(constants["s"].dtype)
    layer = node("GatherBlockQuantized", names, **attributes)
    return case_of([layer], {"i": np.array(indices)}, constants, output)


class GatherBlockQuantized(ExactTest):
    def test_every_axis_and_type(self):
        cases, answers, indices = [], [], [[2, -1, 0], [-3, 1, 1]]
        axes = itertools.product((int4, uint4), range(3), range(3), (False, True))
        for dtype, axis, block_axis, has_zero_points in axes:
            rng = random(axis, block_axis)
            constants, w = quantized(rng, dtype, (17, 3, 35), block_axis, 16, has_zero_points)
            attributes = {"gather_axis": axis, "quantize_axis": block_axis - 3, "block_size": 16}
            cases.append(gathering(constants, indices, **attributes))
            answers.append(np.take(w, indices, axis))
        for bits, has_zero_points, scale_type in itertools.product(
            (2, 4, 8), (0, 1), (F32, np.float16)
        ):
            dtype = {2: uint2, 4: uint4, 8: np.uint8}[bits]
            constants, w = quantized(random(bits), dtype, (5, 96), 1, 32, True, scale_type)
            if not has_zero_points:
                scales = spread(constants["s"], 1, 32, 96)
                w = (constants["w"].astype(F32) - 2 ** (bits - 1)) * scales
                del constants["z"]
            for name in constants.keys() - {"s"}:
                constants[name] = pack(constants[name].astype(int), bits)
            cases.append(gathering(constants, indices, bits=bits, block_size=32))
            answers.append(w[indices].astype(scale_type))
        self.assert_bits(cases, lambda _: answers)
        for case, y in zip(cases, answers, strict=True):
            np.testing.assert_allclose(*in_onnx_runtime(case.model, case.inputs), y, 1e-3)

    def test_refusals_name_the_node_and_the_cause(self):
        good, _ = quantized(random(1), int4, (4, 256), 1, 128, True)
        self.assert_refuses(
            (gathering(good, [4]), "index 4 is out of bounds"),
            (gathering(good, [0], block_size=48), "block_size 48"),
            (
                gathering(good, [0], block_size=64),
                "the scales have shape [4, 2], but must have [4, 4]",
            ),
            (gathering(good, [0], quantize_axis=2), "quantize_axis"),
            (gathering(good | {"s": good["s"] * np.nan}, [0]), "a scale is not finite"),
            (gathering(good | {"z": good["z"][:, :1]}, [0]), "the zero points have shape [4, 1]"),
            (gathering(good | {"z": good["z"].astype(uint4)}, [0]), "a zero point of uint4"),
            (gathering(good | {"w": good["w"].astype(np.int8)}, [0]), "unsupported type int8"),
        )
