"""Weights that stay narrow: 16-bit floats, and codes in blocks. Results are held to exact bits."""

import itertools

import ml_dtypes
import numpy as np
from cases import operations_of, run
from exact import F32, ExactTest, case_of, chained, multiply_add, node, pack, random, reals
from harness import HOST, in_onnx_runtime
from onnx import TensorProto, helper, numpy_helper

HALVES = [np.float16, ml_dtypes.bfloat16]


def in_integers(x, codes, scales, block, arithmetic):
    """accuracy_level 4. The codes, [depth, columns], have had their zero points taken off."""
    y = np.zeros((len(x), codes.shape[1]), F32)
    for index, first in enumerate(range(0, x.shape[1], block)):
        part = x[:, first : first + block]
        largest = np.abs(part).max(1, keepdims=True)
        with np.errstate(all="ignore"):
            factor = F32(127) / largest
            is_usable = np.isfinite(largest) & np.isfinite(factor)
            integers = np.where(is_usable, np.rint(part * factor), 0).astype(np.int64)
            scale = np.where(np.isfinite(largest), largest / F32(127), F32("nan"))
            dots = (integers @ codes[first : first + block]).astype(F32)
            y = multiply_add(dots, scale * scales[index], y, arithmetic)
    return y


class BlockProduct:
    """A MatMulNBits with its answer."""

    def __init__(self, rows, depth, columns, bits, block, zeros, level, scale_type=F32):
        rng = random(rows, depth, columns, bits, block, len(zeros), level)
        blocks = -(-depth // block)
        self.bits, self.block, self.zeros, self.level = bits, block, zeros, level
        self.x = reals(rng, rows, depth).astype(scale_type)
        self.codes = rng.integers(0, 2**bits, (columns, blocks, block))
        self.scales = (reals(rng, columns, blocks) / 2**bits).astype(scale_type)
        self.bias = reals(rng, columns).astype(scale_type) if columns % 3 else None
        self.zero_points = np.full((columns, blocks), 2 ** (bits - 1))
        if zeros == "packed":
            self.zero_points = rng.integers(0, 2**bits, (columns, blocks))
        if zeros == "float":
            self.zero_points = (self.zero_points + reals(rng, columns, blocks)).astype(scale_type)

    def case(self, **changes):
        constants = {"b": pack(self.codes, self.bits), "s": self.scales}
        if self.zeros != "none":
            is_float = self.zeros == "float"
            constants["z"] = self.zero_points if is_float else pack(self.zero_points, self.bits)
        if self.bias is not None:
            constants["bias"] = self.bias
        attributes = {"K": self.x.shape[1], "N": len(self.codes), "bits": self.bits}
        attributes |= {"block_size": self.block, "accuracy_level": self.level}
        for name, value in changes.items():
            (constants if isinstance(value, np.ndarray) else attributes)[name] = value
        names = [name if name in constants else "" for name in ("b", "s", "z", "g", "bias")]
        layer = node("MatMulNBits", ["x", *names], **attributes)
        output = helper.np_dtype_to_tensor_dtype(self.x.dtype)
        return case_of([layer], {"x": self.x}, constants, output)

    def answer(self, arithmetic):
        x, scales = self.x.astype(F32), self.scales.astype(F32)
        columns, depth = len(self.codes), x.shape[1]
        codes = self.codes.astype(F32) - self.zero_points.astype(F32)[..., None]
        if self.level == 4 and self.zeros != "float" and self.block <= 256:
            integers = codes.reshape(columns, -1).T[:depth].astype(np.int64)
            y = in_integers(x, integers, scales.T, self.block, arithmetic)
        else:
            y = chained(x, (codes * scales[..., None]).reshape(columns, -1).T[:depth], arithmetic)
        return (y if self.bias is None else y + self.bias.astype(F32)).astype(self.x.dtype)


def block_products(widths=(4, 8)):
    sizes = [(1, 96, 300), (1, 1100, 70), (2, 50, 1), (5, 576, 64), (13, 1300, 37), (53, 200, 130)]
    kinds = itertools.product(widths, ("none", "packed", "float"), (0, 4))
    for index, ((bits, zeros, level), size) in enumerate(itertools.product(kinds, sizes)):
        block = (32, 16, 128, 32, 256, 64, 512)[index % 7]
        yield BlockProduct(*size, bits, block, zeros, level, np.float16 if index % 5 == 4 else F32)


class MatMulNBits(ExactTest):
    def assert_products(self, products):
        cases = [product.case() for product in products]
        return self.assert_bits(cases, lambda name: [product.answer(name) for product in products])

    def test_every_form_has_the_documented_bits(self):
        hashes = self.assert_products(list(block_products()))
        self.assertEqual(hashes, {"fused": "c2fff2754c8504c9", "unfused": "1d31ac16eca060c1"})

    def test_two_bits(self):
        hashes = self.assert_products(list(block_products([2])))
        self.assertEqual(hashes, {"fused": "bb70cae5335e9600", "unfused": "6068fe40a021c7ed"})

    def test_one_row_of_whole_blocks_in_every_form(self):
        kinds = itertools.product((2, 4, 8), ("none", "packed", "float"), (0, 4), (F32, np.float16))
        self.assert_products(
            [
                BlockProduct(1, 384, 70 + 9 * (i % 11), bits, (32, 16, 128)[i % 3], *rest)
                for i, (bits, *rest) in enumerate(kinds)
            ]
        )

    def test_the_reference_agrees_with_onnx_runtime(self):
        for product in block_products((4, 8, 2)):
            is_supported = product.block <= 256 and (product.bits, product.zeros) != (8, "float")
            if is_supported and product.x.dtype == F32:
                case, y = product.case(), product.answer("fused")
                tolerance = (2e-2 if product.level else 1e-5) * np.abs(y).max()
                np.testing.assert_allclose(
                    *in_onnx_runtime(case.model, case.inputs), y, 0, tolerance
                )

    def test_integers_at_their_extremes(self):
        products = []
        for bits, block, code in itertools.product((2, 4, 8), (32, 256), (0, -1)):
            product = BlockProduct(9, 512, 20, bits, block, "packed", 4)
            product.codes[:] = code % 2**bits
            product.zero_points[:] = ~code % 2**bits
            product.x[:3] = [[1], [-1], [0]]
            product.x[3] = np.arange(512) % 255 - 126.5  # ties, at a scale of 1
            product.x[3, ::16] = 127
            product.x[4] *= 1e-38
            product.x[5, 7], product.x[6, 300] = np.inf, np.nan
            products.append(product)
        self.assert_products(products)

    def test_weights_that_are_inputs_and_a_fused_residual(self):
        products = [BlockProduct(rows, 160, 160, 4, 32, "packed", level) for rows, level in
                    itertools.product((1, 3, 30), (0, 4))]  # fmt: skip
        cases = [product.case() for product in products]
        for case in cases:
            graph = case.model.graph
            graph.node[0].output[0] = "product"
            graph.node.extend([node("Neg", ["x"], "r"), node("Add", ["product", "r"], "sum")])
            graph.node.extend([node("Relu", ["sum"], "positive"), node("Neg", ["positive"])])
        for case in cases[::3]:
            for weight in case.model.graph.initializer:
                case.inputs[weight.name] = numpy_helper.to_array(weight)
                port = helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
                case.model.graph.input.append(port)
            del case.model.graph.initializer[:]
        self.assert_bits(
            cases, lambda name: [-np.maximum(p.answer(name) - p.x, 0) for p in products]
        )

    def test_products_quantize_a_shared_left_side_once_for_each_format(self):
        formats = [(4, 32, "none", 4)] * 2 + [(4, 32, "packed", 4)] * 2
        formats += [(8, 32, "none", 4), (4, 64, "none", 4), (4, 32, "float", 4), (4, 32, "none", 0)]
        cases, groups = [], []
        for rows, depth, columns in (1, 96, 70), (6, 50, 9), (203, 160, 20), (101, 4200, 130):
            products = [BlockProduct(rows, depth, columns + i, *f) for i, f in enumerate(formats)]
            layers, constants = [], {}
            for i, product in enumerate(products):
                product.x = products[0].x
                graph = product.case().model.graph
                layer = graph.node[0]
                layer.input[1:] = [name and f"{name}{i}" for name in layer.input[1:]]
                layer.output[0] = f"y{i}"
                layers.append(layer)
                constants |= {f"{w.name}{i}": numpy_helper.to_array(w) for w in graph.initializer}
            joined = node("Concat", [layer.output[0] for layer in layers], axis=1)
            cases.append(case_of([*layers, joined], {"x": products[0].x}, constants))
            groups.append(products)
        self.assert_bits(
            cases, lambda name: [np.hstack([p.answer(name) for p in g]) for g in groups]
        )
        if HOST == "native":
            self.assertEqual(operations_of(cases[0].model).count("quantize (blocks)"), 4)

    def test_refusals_name_the_node_and_the_cause(self):
        good = BlockProduct(2, 96, 5, 4, 32, "packed", 0)
        self.assert_refuses(
            (good.case(bits=3), "unsupported bits 3"),
            (good.case(block_size=24), "block_size 24 is not a power of two"),
            (good.case(block_size=0), "block_size 0"),
            (
                good.case(block_size=64),
                "the weights have shape [5, 3, 16], but must have [5, 2, 32]",
            ),
            (good.case(K=95), "K is 95"),
            (good.case(N=2**40), "K and N must be"),
            (good.case(weight_prepacked=1), "weight_prepacked"),
            (good.case(g=np.zeros(96, np.int32)), "g_idx"),
            (good.case(s=good.scales.T.copy()), "the scales have shape [3, 5]"),
            (good.case(s=good.scales * np.inf), "scale"),
            (good.case(z=np.zeros((5, 3), np.uint8)), "the zero points have shape [5, 3]"),
            (good.case(z=np.zeros((5, 2), np.int8)), "the zero points must be uint8 or floats"),
            (good.case(bias=np.zeros(4, F32)), "the biases have shape [4]"),
        )


class HalfWeights(ExactTest):
    def test_products_have_the_bits_of_the_widened_weights(self):
        sizes = [(1, 130, 300), (1, 1100, 70), (3, 577, 64), (13, 1300, 37), (40, 100, 130)]
        cases, operands = [], []
        for (rows, depth, columns), dtype in itertools.product(sizes, [*HALVES, F32]):
            rng = random(rows, depth)
            x, w = reals(rng, rows, depth), reals(rng, depth, columns).astype(dtype)
            widen = node("Cast", ["w"], "wide", to=TensorProto.FLOAT)
            cases.append(case_of([widen, node("MatMul", ["x", "wide"])], {"x": x}, {"w": w}))
            gemm = node("Gemm", ["x", "wide"], transB=1)
            cases.append(case_of([widen, gemm], {"x": x}, {"w": w.T.copy()}))
            operands += [(x, w)] * 2
        hashes = self.assert_bits(cases, lambda name: [chained(x, w, name) for x, w in operands])
        self.assertEqual(hashes, {"fused": "3ac0e40a10fc3ea2", "unfused": "419409b80f84a3cc"})

    def test_every_16_bit_value_widens_exactly(self):
        cases, answers = [], []
        for dtype, rows in itertools.product(HALVES, (1, 2)):
            w = np.arange(2**16, dtype=np.uint16).view(dtype)[None]
            nodes = [node("Cast", ["w"], "wide", to=1), node("MatMul", ["x", "wide"])]
            cases.append(case_of(nodes, {"x": np.ones((rows, 1), F32)}, {"w": w}))
            answers.append(np.repeat(w.astype(F32), rows, 0))
        self.assert_bits(cases, lambda _: answers)

    def test_convolutions_equal_those_of_float32_weights(self):
        layers = [
            ((1, 48, 5, 5), (40, 48, 3, 3), {"pads": [1, 0, 1, 2]}),
            ((2, 96, 3, 3), (150, 32, 2, 2), {"group": 3}),
            ((1, 200, 1, 1), (300, 200, 1, 1), {}),
            ((1, 130, 4, 4), (21, 130, 3, 3), {}),
            ((1, 64, 50), (70, 64, 5), {"dilations": [2]}),
            ((1, 1000, 4, 4), (1000, 1, 3, 3), {"group": 1000}),
            (
                (1, 96, 3, 4),
                (96, 35, 3, 2),
                {"group": 2, "strides": [2, 2], "output_padding": [1, 0]},
            ),
            ((1, 32, 28, 28), (48, 32, 3, 3), {"pads": [1, 1, 1, 1]}),
        ]
        for dtype in HALVES:
            pairs = []
            for x_shape, w_shape, attributes in layers:
                rng = random(*w_shape)
                operator = "ConvTranspose" if "output_padding" in attributes else "Conv"
                nodes = [
                    node("Cast", ["w"], "wide", to=1),
                    node(operator, ["x", "wide"], **attributes),
                ]
                x, w = reals(rng, *x_shape), (reals(rng, *w_shape) / 16).astype(dtype)
                pairs.append([case_of(nodes, {"x": x}, {"w": form}) for form in (w, w.astype(F32))])
            self.assert_alike(pairs)

    def test_an_inverted_residual_keeps_its_bits(self):
        shapes = {"a": (192, 48, 1, 1), "b": (192, 1, 3, 3), "c": (56, 192, 1, 1)}
        rng = random(1)
        weights = {name: reals(rng, *shape).astype(np.float16) for name, shape in shapes.items()}
        nodes = [node("Cast", [name], name.upper(), to=1) for name in shapes]
        nodes += [node("Conv", ["x", "A"], "p"), node("Conv", ["p", "B"], "q", group=192)]
        nodes += [node("Conv", ["q", "C"])]
        inputs = {"x": reals(rng, 1, 48, 14, 14)}
        wide = {name: w.astype(F32) for name, w in weights.items()}
        self.assert_alike([[case_of(nodes, inputs, form) for form in (weights, wide)]])

    def assert_alike(self, pairs):
        narrow, wide = zip(*pairs, strict=True)

        def answers(arithmetic):
            with run(wide, HOST, ISO_ARITHMETIC=arithmetic) as results:
                return [result.outputs["y"] for result in results]

        self.assert_bits(narrow, answers)
