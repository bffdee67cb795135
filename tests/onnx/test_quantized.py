"""8-bit operators equal NumPy's integer arithmetic, and quantized graphs run as integer layers."""

import itertools

import numpy as np
from cases import Case, operations_of, run
from harness import HOST, ModelTest, in_onnx_runtime, noise, parse
from onnx import helper, numpy_helper

F32, U8, I8, I32 = np.float32, np.uint8, np.int8, np.int32


def anything(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng([*shape, limits.max]).integers(
        limits.min, limits.max + 1, shape, dtype
    )


def scales(*shape, size=0.01):
    return (size * (1 + abs(noise(*shape)))).astype(F32)


def case_of(body, inputs, result=F32, opset=21, **constants):
    """`body` makes y. An operator of com.microsoft has "ms." before it."""
    model = parse(f"g () => (float[] y) {{ {body.replace('ms.', 'com.microsoft.')} }}", opset)
    model.ir_version = 10
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    model.graph.output[0].type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(
        np.dtype(result)
    )
    for name, value in inputs.items():
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, kind, value.shape))
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return Case(model, inputs)


def rounded(x, zero):
    limits = np.iinfo(zero.dtype)
    return (np.rint(x).astype(np.float64) + zero).clip(limits.min, limits.max).astype(zero.dtype)


def centred(q, zero):
    return q.astype(np.int64) - zero


def dynamically(x):
    low, high = min(x.min(), F32(0)), max(x.max(), F32(0))
    scale = (high - low) / F32(255) if high > low else F32(1)
    zero = U8(np.rint(-low / scale))
    return centred(rounded(x / scale, zero), zero), scale


def convolved(x, w, pad):
    """Along one or two axes, with the same padding all round."""
    axes = range(2, x.ndim)
    x = np.pad(x, [(0, 0)] * 2 + [(pad, pad)] * len(axes))
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], tuple(axes))
    return np.einsum("ncxk,ock->nox" if x.ndim == 3 else "ncyxjk,ocjk->noyx", windows, w)


class Quantized(ModelTest):
    def assert_exact(self, *pairs):
        """Each pair is a case and its answer. Natively each is also saved and read again."""
        hosts = [(HOST, {"ISO_ARITHMETIC": "unfused"})]
        if HOST == "native":
            hosts += [("resaved", {}), (HOST, {"ISO_BACKEND": "scalar"})]
        for host, settings in hosts:
            with run([case for case, _ in pairs], host, **settings) as results:
                for index, ((_, answer), result) in enumerate(zip(pairs, results, strict=True)):
                    with self.subTest(index, host=host, **settings):
                        self.assert_outputs(result, [np.asarray(answer)], 0)

    def assert_steps(self, case, *expected):
        if HOST != "native":
            return
        copies = {"cast", "relayout", "reshape"}
        steps = [name for name in operations_of(case.model) if name not in copies]
        self.assertEqual(steps, list(expected))


class Conversions(Quantized):
    def test_every_type_and_granularity(self):
        x, pairs = noise(3, 10, 4) * 300, []
        forms = [
            ("", (), lambda t: t),
            ("<axis = 1>", (10,), lambda t: t[:, None]),
            ("<axis = -1>", (4,), lambda t: t),
            ("<axis = 1, block_size = 5>", (3, 2, 4), lambda t: t.repeat(5, 1)),
            ("<axis = 1, block_size = 4>", (3, 3, 4), lambda t: t.repeat(4, 1)[:, :10]),
        ]
        for dtype, (options, shape, spread) in itertools.product(
            [U8, I8, np.uint16, np.int16, I32], forms
        ):
            s = scales(*shape, size=1 if np.dtype(dtype).itemsize == 1 else 0.01)
            z = anything(dtype, *shape)
            q = rounded(x / spread(s), spread(z))
            back = centred(q, spread(z)).astype(F32) * spread(s)
            pairs += [
                (case_of(f"y = QuantizeLinear{options}(x, s, z)", {"x": x}, dtype, s=s, z=z), q),
                (case_of(f"y = DequantizeLinear{options}(x, s, z)", {"x": q}, s=s, z=z), back),
            ]
        self.assert_exact(*pairs)

    def test_ties_go_to_even_whatever_the_zero_point(self):
        x = np.arange(-5, 6, 2, dtype=F32)
        body = "y = QuantizeLinear(x, s, z)"
        even = np.array([-2, -2, 0, 0, 2, 2])
        self.assert_exact(
            *[
                (case_of(body, {"x": x}, U8, s=F32(2), z=U8(z)), (even + z).astype(U8))
                for z in (10, 11)
            ]
        )

    def test_dynamic_ranges(self):
        body = "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)"
        inputs = [noise(5, 77), abs(noise(9)), -abs(noise(9)), np.zeros((2, 40), F32)]
        answers = [q.astype(F32) * scale for q, scale in map(dynamically, inputs)]
        self.assert_exact(
            *[(case_of(body, {"x": x}), y) for x, y in zip(inputs, answers, strict=True)]
        )

    def test_a_table_is_gathered_before_it_is_widened(self):
        table, rows = anything(U8, 2000, 16), np.array([[5, 1999, 0], [-1, 5, 7]])
        for options, s, spread in [
            ("", scales(), lambda t: t),
            ("<axis = 0>", scales(2000), lambda t: t[:, None]),
            ("<axis = 1>", scales(16), lambda t: t),
            ("<axis = 1, block_size = 8>", scales(2000, 2), lambda t: t.repeat(8, 1)),
        ]:
            body = f"d = DequantizeLinear{options}(t, s) y = Gather(d, x)"
            case = case_of(body, {"x": rows % 2000}, t=table, s=s)
            self.assert_exact((Case(case.model, {"x": rows}), (table * spread(s))[rows]))
            self.assert_steps(case, *["gather"] * (1 + (len(s.flat) >= 2000)), "dequantize")

    def test_bad_arguments_name_the_node(self):
        x = {"x": noise(2, 6)}
        for options, s, z, cause in [
            ("", F32(0), U8(0), "a scale is 0"),
            ("", F32("nan"), U8(0), "not finite"),
            ("", np.array([1] * 5 + [np.inf], F32), anything(U8, 6), "not finite"),
            ("", scales(5), anything(U8, 5), "scales of [5]"),
            ("", scales(6), anything(U8, 5), "zero points of [5]"),
            ("<block_size = 4>", scales(2, 3), anything(U8, 2, 3), "block size of 4"),
            ("<block_size = -2>", scales(2, 3), anything(U8, 2, 3), "block size of -2"),
        ]:
            case = case_of(f"y = QuantizeLinear{options}(x, s, z)", x, U8, s=s, z=z)
            self.assert_refused(case.model, 'QuantizeLinear "y"', cause, inputs=x)
        x, w = {"x": anything(U8, 2, 6)}, anything(I8, 6, 3)
        for z, cause in [(anything(I8, 2), "zero points of [2]"), (U8(0), "zero point of uint8")]:
            case = case_of("y = MatMulInteger(x, w, , z)", x, I32, w=w, z=z)
            self.assert_refused(case.model, 'MatMulInteger "y"', cause, inputs=x)


class Layers(Quantized):
    def test_sums_of_every_shape_and_sign(self):
        shapes = [
            ((7, 33), (33, 70)),
            ((2, 3, 5), (5,)),
            ((5,), (2, 5, 3)),
            ((2, 1, 3, 9), (4, 9, 2)),
        ]
        pairs = []
        for (left, right), a_type, b_type in itertools.product(shapes, [U8, I8], [U8, I8]):
            a, b = anything(a_type, *left), anything(b_type, *right)
            zb = anything(b_type, *right[-1:][: len(right) == 2])
            sums = (centred(a, 7) @ centred(b, zb)).astype(I32)
            body = "y = MatMulInteger(a, b, za, zb)"
            pairs += [
                (case_of(body, {"a": a}, I32, b=b, za=a_type(7), zb=zb), sums),
                (case_of(body, {"a": a, "b": b, "zb": np.asarray(zb)}, I32, za=a_type(7)), sums),
            ]
        self.assert_exact(*pairs)

    def test_nothing_saturates(self):
        pairs = []
        for weight in [-128, -65, 65, 127]:
            a, b = np.full((2, 65536), 255, U8), np.full((65536, 3), weight, I8)
            product = np.full((2, 3), 65536 * 255 * weight, I32)
            pairs.append((case_of("y = MatMulInteger(a, b)", {"a": a}, I32, b=b), product))
            for channels in [114, 116]:
                x, w = (
                    np.full((1, channels, 8, 8), 255, U8),
                    np.full((2, channels, 3, 3), weight, I8),
                )
                sums = np.full((1, 2, 6, 6), channels * 9 * 255 * weight, I32)
                pairs.append((case_of("y = ConvInteger(x, w)", {"x": x}, I32, w=w), sums))
        self.assert_exact(*pairs)

    def test_a_convolution_in_both_spellings(self):
        pairs = []
        for shape, kernel in [((2, 18, 9, 10), (21, 18, 3, 3)), ((1, 3, 40), (21, 3, 5))]:
            x, w, b = anything(U8, *shape), anything(I8, *kernel), anything(I32, 21) // 10**5
            sx, sw, sy, zy = F32(0.02), scales(21), F32(0.9), U8(101)
            known = {
                "sx": sx,
                "zx": U8(120),
                "w": w,
                "sw": sw,
                "zw": np.zeros(21, I8),
                "sy": sy,
                "zy": zy,
                "b": b,
            }
            column = (21,) + (1,) * (x.ndim - 2)
            sums = convolved(centred(x, 120), centred(w, 0), 1) + b.reshape(column)
            y = rounded(sums.astype(F32) * (sx * sw / sy).reshape(column), zy)
            pads = f"<pads = {[1] * 2 * (x.ndim - 2)}>"
            direct = f"y = QLinearConv{pads}(x, sx, zx, w, sw, zw, sy, zy, b)"
            spelled = f"""fx = DequantizeLinear(x, sx, zx)
                fw = DequantizeLinear<axis = 0>(w, sw, zw)
                fb = DequantizeLinear<axis = 0>(b, sb) c = Conv{pads}(fx, fw, fb) r = Relu(c)
                y = QuantizeLinear(r, sy, zy)"""
            graph = case_of(spelled, {"x": x}, U8, sb=sx * sw, **known)
            pairs += [(case_of(direct, {"x": x}, U8, **known), y), (graph, np.maximum(y, zy))]
            self.assert_steps(graph, "integer_conv2d")
        self.assert_exact(*pairs)

    def test_an_inverted_residual_is_one_step(self):
        """Its map takes two bands. An odd number of wide channels keeps the layers apart."""
        for wide, steps in [(40, ["integer inverted residual"]), (41, ["integer_conv2d"] * 3)]:
            x = y = anything(U8, 1, 6, 90, 70)
            s, z, body, constants = F32(0.5), U8(100), "", {}
            shapes = [(wide, 6, 1, 1), (wide, 1, 3, 3), (7, wide, 1, 1)]
            for i, (shape, source, target) in enumerate(zip(shapes, "xab", "aby", strict=True)):
                w, bias = anything(I8, *shape), anything(I8, shape[0]).astype(I32)
                w_s = scales(shape[0], size=0.002)
                constants |= {f"w{i}": w, f"s{i}": w_s, f"b{i}": bias}
                options = f"<group = {wide}, pads = [1, 1, 1, 1]>" if i == 1 else ""
                body += (
                    f"{target} = QLinearConv{options}({source}, s, z, w{i}, s{i}, o, s, z, b{i}) "
                )
                dense = w * np.eye(wide, dtype=I8)[..., None, None] if i == 1 else w
                sums = convolved(centred(y, z), dense.astype(np.int64), i % 2) + bias[:, None, None]
                y = rounded(sums.astype(F32) * (s * w_s / s)[:, None, None], z)
            case = case_of(body, {"x": x}, U8, s=s, z=z, o=I8(0), **constants)
            self.assertGreater(len(np.unique(y)), 100)
            self.assert_exact((case, y))
            self.assert_steps(case, *steps)

    def test_a_product_in_its_static_spellings(self):
        x, w, b = anything(U8, 5, 40), anything(I8, 40, 19), anything(I32, 19) // 10**5
        sx, sw, sy, zx, zy = F32(0.02), scales(19), F32(0.5), U8(120), U8(101)
        known = {
            "sx": sx,
            "zx": zx,
            "w": w,
            "t": w.T,
            "sw": sw,
            "zw": np.zeros(19, I8),
            "sy": sy,
            "zy": zy,
            "b": b,
            "sb": sx * sw,
        }
        sums = centred(x, zx) @ centred(w, 0)
        biased = (sums + b).astype(F32)
        y = rounded(biased * (sx * sw / sy), zy)
        around = """fx = DequantizeLinear(x, sx, zx) fb = DequantizeLinear<axis = 0>(b, sb) {}
            y = QuantizeLinear(c, sy, zy)"""
        answers = {
            "y = QLinearMatMul(x, sx, zx, w, sw, zw, sy, zy)": rounded(
                sums.astype(F32) * (sx * sw / sy), zy
            ),
            "y = ms.QGemm<transB = 1>(x, sx, zx, t, sw, zw, b, sy, zy)": y,
            "y = ms.QGemm<alpha = 0.5>(x, sx, zx, w, sw, zw, b)": biased * (sx / 2 * sw),
            "y = ms.MatMulIntegerToFloat(x, w, sx, sw, zx, zw, sb)": sums.astype(F32) * (sx * sw)
            + sx * sw,
            around.format("f = DequantizeLinear(w, sw, zw) c = Gemm(fx, f, fb)"): y,
            around.format(
                "f = DequantizeLinear<axis = 0>(t, sw) c = Gemm<transB = 1>(fx, f, fb)"
            ): y,
        }
        pairs = [(case_of(body, {"x": x}, y.dtype, **known), y) for body, y in answers.items()]
        self.assert_exact(*pairs)
        for case, _ in pairs:
            self.assert_steps(case, "integer_matmul")

    def test_a_product_of_two_activations(self):
        a, b, s, z = anything(U8, 2, 5, 9), anything(U8, 2, 9, 4), F32(0.1), U8(99)
        body = "p = DequantizeLinear(a, s, z) q = DequantizeLinear(b, s, z) y = MatMul(p, q)"
        case = case_of(body, {"a": a, "b": b}, s=s, z=z)
        self.assert_exact((case, (centred(a, z) @ centred(b, z)).astype(F32) * (s * s)))
        self.assert_steps(case, "pack", "integer_matmul")

    def test_dynamic_layers_are_one_step_after_their_range(self):
        start = "q, s, z = DynamicQuantizeLinear(x) both = Mul(s, sw) "
        pairs = []
        for x in [noise(2, 7, 30), np.zeros((1, 7, 30), F32)]:
            w, sw, b = anything(I8, 30, 30), scales(30), noise(30)
            q, s = dynamically(x)
            y = (q @ centred(w, 0)).astype(F32) * (s * sw) + b
            spelled = """i = MatMulInteger(q, w, z) f = Cast<to = 1>(i) p = Mul(f, both)
                a = Add(b, p) r = Relu(a) y = Add(r, x)"""
            pairs += [
                (case_of(start + spelled, {"x": x}, w=w, sw=sw, b=b), np.maximum(y, 0) + x),
                (
                    case_of(
                        "y = ms.DynamicQuantizeMatMul(x, w, sw, , b)", {"x": x}, w=w, sw=sw, b=b
                    ),
                    y,
                ),
            ]
        for case, _ in pairs:
            self.assert_steps(case, "quantization_range", "integer_matmul")
        for x, w in [
            (noise(1, 7, 30), anything(U8, 5, 7, 3)),
            (noise(2, 3, 6, 6), anything(U8, 5, 3, 2, 2)),
        ]:
            (q, s), b = dynamically(x), anything(I32, 5, *[1] * (x.ndim - 2)) // 10**5
            spelled = (
                "i = ConvInteger(q, w, z, zw) j = Add(i, b) f = Cast<to = 1>(j) y = Mul(f, both)"
            )
            case = case_of(start + spelled, {"x": x}, w=w, sw=F32(0.1), zw=U8(3), b=b)
            pairs.append((case, (convolved(q, centred(w, 3), 0) + b).astype(F32) * (s * F32(0.1))))
            self.assert_steps(case, "quantization_range", "integer_conv2d")
        self.assert_exact(*pairs)


class BetweenLayers(Quantized):
    X, OTHER = anything(U8, 2, 20, 6, 6), anything(U8, 2, 20, 6, 6)[::-1].copy()
    A, B = centred(X, 90).astype(F32) * F32(0.03), centred(OTHER, 200).astype(F32) * F32(0.05)
    KNOWN = (("s", F32(0.03)), ("z", U8(90)), ("t", F32(0.05)), ("u", U8(200)))

    def case(self, body, **constants):
        return case_of(body, {"x": self.X, "o": self.OTHER}, U8, **dict(self.KNOWN), **constants)

    def test_bytes_stay_bytes(self):
        a, b, pairs = self.A, self.B, []
        pooled = a.reshape(2, 20, 3, 2, 3, 2).max((3, 5))
        for middle, floats, steps in [
            ("c = Add(a, b) f = Relu(c)", np.maximum(a + b, 0), ["expression"]),
            ("c = Slice(b, zero, one, last) f = Mul(a, c)", a * b[..., :1], ["expression"]),
            (
                "f = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a)",
                pooled,
                ["expression", "byte_max_pool2d"],
            ),
            ("f = Concat<axis = 1>(a, b)", np.concatenate([a, b], 1), ["expression", "concat"]),
            ("f = Flatten(b)", b.reshape(2, -1), []),
        ]:
            body = f"""a = DequantizeLinear(x, s, z) b = DequantizeLinear(o, t, u) {middle}
                y = QuantizeLinear(f, t, u)"""
            case = self.case(body, zero=[0], one=[1], last=[3])
            pairs.append((case, rounded(floats / F32(0.05), U8(200))))
            self.assert_steps(case, *steps)
        self.assert_exact(*pairs)

    def test_a_residual_is_added_inside_the_layer(self):
        w, sw = anything(I8, 20, 20, 3, 3), F32(0.001)
        sums = convolved(centred(self.X, 90), centred(w, 0), 1).astype(F32)
        first = centred(rounded(sums * (F32(0.03) * sw / F32(0.05)), U8(200)), 200).astype(F32)
        body = """c = QLinearConv<pads = [1, 1, 1, 1]>(x, s, z, w, sw, zw, t, u)
            y = ms.QLinearAdd(x, s, z, c, t, u, t, z)"""
        case = self.case(body, w=w, sw=sw, zw=I8(0))
        self.assert_exact((case, rounded((first * F32(0.05) + self.A) / F32(0.05), U8(90))))
        self.assert_steps(case, "integer_conv2d")

    def test_a_function_of_many_bytes_in_any_layout(self):
        pairs = []
        for own, other in itertools.product((U8, I8), repeat=2):
            x = anything(own, 40, 13, 5)
            a = centred(x, 9).astype(F32) * F32(0.03)
            y = rounded(np.where(a < 0, a * F32(0.25), a) / F32(0.02), other(3))
            known = {"s": F32(0.03), "z": own(9), "t": F32(0.02), "u": other(3)}
            body = """a = DequantizeLinear(v, s, z) b = LeakyRelu<alpha = 0.25>(a)
                y = QuantizeLinear(b, t, u)"""
            for view, answer in ("Identity(x)", y), ("Transpose(x)", y.T):
                pairs.append((case_of(f"v = {view} {body}", {"x": x}, other, **known), answer))
        self.assert_exact(*pairs)

    def test_qlinear_operators_are_within_a_step_of_onnx_runtime(self):
        cases = [
            self.case(f"y = {node}", fine=F32(1 / 256), none=U8(0))
            for node in [
                "ms.QLinearAdd(x, s, z, o, t, u, t, u)",
                "ms.QLinearMul(x, s, z, o, t, u, t, z)",
                "ms.QLinearConcat<axis = 2>(t, z, x, s, z, o, t, u)",
                "ms.QLinearAveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x, s, z, t, z)",
                "ms.QLinearGlobalAveragePool(x, s, z, t, z)",
                "ms.QLinearGlobalAveragePool<channels_last = 1>(x, s, z, t, z)",
                "ms.QLinearLeakyRelu<alpha = 0.2>(x, s, z, t, z)",
                "ms.QLinearSigmoid(x, s, z, fine, none)",
                "ms.QLinearSoftmax<axis = 1, opset = 13>(x, s, z, fine, none)",
                "MaxPool<kernel_shape = [3, 2], pads = [1, 0, 1, 1]>(x)",
            ]
        ]
        with run(cases, HOST) as results:
            for case, result in zip(cases, results, strict=True):
                with self.subTest(case.model.graph.node[0].op_type):
                    self.assertEqual(result.problem, "")
                    (expected,) = in_onnx_runtime(case.model, case.inputs)
                    self.assertEqual(result.outputs["y"].shape, expected.shape)
                    self.assertLessEqual(abs(result.outputs["y"].astype(int) - expected).max(), 1)
