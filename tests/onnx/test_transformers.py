"""Attention in its three spellings, and the layers that ONNX Runtime's optimiser fuses."""

import itertools

import numpy as np
from cases import operations_of
from harness import ModelTest, noise
from nodes import integers, node

MS = "com.microsoft."


def int32(*values):
    return integers(*values, dtype=np.int32)


def mask_of(*shape):
    """Every query sees its first key."""
    seen = noise(*shape) > -0.5
    seen[..., 0] = True
    return seen


class Attention(ModelTest):
    def standard_cases(self):
        q, k, v = noise(2, 4, 3, 8), noise(2, 2, 5, 8), noise(2, 2, 5, 6)
        past = noise(2, 2, 4, 8), noise(2, 2, 4, 6)
        flat = noise(2, 3, 32), noise(2, 5, 16), noise(2, 5, 12)
        return [
            node("Attention", q[:, :2], k, v),
            node("Attention", q, k, v, mask_of(2, 4, 3, 5), is_causal=1),
            node("Attention", q, k, v, noise(2, 1, 3, 9), *past, outputs=["y", "k", "v"]),
            node(
                "Attention",
                q,
                k[:, :, :3],
                v[:, :, :3],
                None,
                *past,
                is_causal=1,
                outputs=["y", "k", "v"],
            ),
            node("Attention", *flat, mask_of(3, 5), q_num_heads=4, kv_num_heads=2, scale=0.3),
            node("Attention", q, k, v, None, None, None, [4, 3], opset=24),
            node("Attention", q, k, v, None, None, None, [4, 3], is_causal=1, opset=24),
            node("Attention", q, k, v, noise(3, 5), softcap=0.5),
        ]

    def projecting_cases(self):
        x, w, b = noise(2, 5, 8), noise(8, 36) / 3, noise(36)
        masks = [
            None,
            int32(5, 2),
            int32(5, 4, 0, 2),
            mask_of(2, 5).astype(np.int32),
            mask_of(2, 5, 5).astype(np.int32),
        ]
        cached = x, w, b, mask_of(2, 9).astype(np.int32), noise(2, 2, 3, 4, 4)
        return [
            *[node(MS + "Attention", x, w, b, m, num_heads=3, constants=[1, 2]) for m in masks],
            node(MS + "Attention", x, w, b, masks[1], num_heads=3, mask_filter_value=-1.5),
            node(MS + "Attention", x, w, b, None, None, noise(1, 3, 5, 5), num_heads=3, scale=0.1),
            node(MS + "Attention", x, w, b, num_heads=2, qkv_hidden_sizes=[8, 8, 20]),
            node(
                MS + "Attention", *cached, num_heads=3, unidirectional=1, outputs=["y", "present"]
            ),
        ]

    def multi_head_cases(self):
        name, q, k, v = MS + "MultiHeadAttention", noise(2, 3, 8), noise(2, 5, 8), noise(2, 5, 12)
        past = noise(2, 2, 4, 4), noise(2, 2, 4, 4)[::-1]
        return [
            node(name, q, k, v, num_heads=2),
            node(name, q, k, v, noise(28), int32(5, 2), noise(2, 1, 3, 5), num_heads=2),
            node(name, q, k, v, None, mask_of(2, 5).astype(np.int32), num_heads=2, scale=0.2),
            node(name, q, *past, noise(24), num_heads=2),
            node(name, q, k, v, num_heads=2, unidirectional=1),
            node(name, k, q, -q, num_heads=2, unidirectional=1),
            node(
                name,
                q,
                k,
                -k,
                None,
                None,
                None,
                *past,
                num_heads=2,
                unidirectional=1,
                outputs=["y", "k", "v"],
            ),
            node(
                name,
                q,
                -q,
                q[::-1],
                noise(24),
                None,
                None,
                *past,
                num_heads=2,
                unidirectional=1,
                outputs=["y", "k", "v"],
            ),
        ]

    def test_quantized_attention(self):
        def attention(dtype, scales, *more, **attributes):
            x = (noise(2, 3, 8) * 30 + 128).astype("u1")
            w = (noise(8, 24) * 15 + 64 * (dtype == "u1")).astype(dtype)
            given = x, w, noise(24), np.float32(0.01), scales, *more
            return node(MS + "QAttention", *given, num_heads=2, constants=[1], **attributes)

        scale, scales, zero = np.float32(0.02), abs(noise(24)) / 50, np.uint8(128)
        cached = None, zero, np.int8(3), noise(2, 2, 2, 5, 4)
        self.assert_like_onnx_runtime(
            attention("i1", scale / 9),
            attention("i1", scales, int32(3, 1), zero, np.zeros(24, "i1"), scale=0.3),
            attention("u1", scale, mask_of(2, 3).astype(np.int32), zero, np.uint8(64)),
            attention("i1", scale, *cached, unidirectional=1, outputs=["y", "present"]),
        )

    def test_onnx_runtimes_rotary_embedding(self):
        name, angles = MS + "RotaryEmbedding", (np.cos(noise(9, 4)), np.sin(noise(9, 4)))
        positions = [[0, 1, 2], [8, 3, 3]]
        self.assert_like_onnx_runtime(
            node(name, noise(2, 3, 16), positions, *angles),
            node(name, noise(2, 2, 3, 8), [5], *angles, interleaved=1),
            node(name, noise(2, 3, 24), positions, *angles, num_heads=2, rotary_embedding_dim=8),
        )

    def test_against_onnx_runtime(self):
        q, k = noise(1, 2, 4, 8), noise(1, 2, 4, 8)[:, ::-1]
        capped = node("Attention", q, k, -q, is_causal=1, softcap=1.5)
        raw = node("Attention", q, k, -q, softcap=1.5, outputs=["y", "", "", "scores"])
        self.assert_like_onnx_runtime(
            *self.standard_cases(), *self.projecting_cases(), *self.multi_head_cases(), capped, raw
        )

    def test_each_becomes_one_step(self):
        for model, _ in [
            *self.standard_cases(),
            *self.projecting_cases()[:5],
            *self.multi_head_cases(),
        ]:
            with self.subTest(node=str(model.graph.node[0])):
                steps = operations_of(model)
                self.assertEqual((steps.count("attention"), steps.count("softmax")), (1, 0))

    def test_what_is_lacking_is_named(self):
        x, w, b = noise(1, 2, 4), noise(4, 12), noise(12)
        for (model, inputs), words in [
            (node(MS + "Attention", x, w, b, num_heads=2, do_rotary=1), '"do_rotary"'),
            (
                node(MS + "Attention", x, w, b, None, None, None, int32(1), num_heads=2),
                "input 6 (past_sequence_length)",
            ),
            (node(MS + "Attention", x, w, b, num_heads=3), "does not split into 3 heads"),
            (node(MS + "MultiHeadAttention", noise(1, 2, 2, 3, 2), num_heads=2), "packed"),
            (
                node(MS + "MultiHeadAttention", x, x, x, num_heads=2, outputs=["y", "", "", "s"]),
                "output 3 (qk)",
            ),
            (
                node(MS + "SkipLayerNormalization", x, x, b[:4], outputs=["y", "", "v"]),
                "(inv_std_var)",
            ),
            (
                node("RotaryEmbedding", x, w[:, :1], w[:, :1], [[0, 4]], num_heads=2),
                "4 is not from 0 to 3",
            ),
        ]:
            self.assert_refused(model, words, inputs=inputs)


class FusedLayers(ModelTest):
    def test_gelus(self):
        x, bias = 3 * noise(2, 3, 8), noise(8)
        self.assert_like_onnx_runtime(
            node(MS + "Gelu", x),
            node(MS + "BiasGelu", x, bias),
            node(MS + "FastGelu", x),
            node(MS + "FastGelu", x, bias),
            node(MS + "QuickGelu", x),
            node(MS + "QuickGelu", x, alpha=1.0),
        )

    def test_norms(self):
        x, skip, (gamma, beta, bias) = noise(2, 3, 8), noise(1, 3, 8), noise(3, 8)
        with_sum = {"outputs": ["y", "", "", "sum"], "epsilon": 0.1}
        self.assert_like_onnx_runtime(
            node(MS + "SkipLayerNormalization", x, skip, gamma),
            node(MS + "SkipLayerNormalization", x, x[::-1], gamma, beta, bias, **with_sum),
            node(MS + "SkipSimplifiedLayerNormalization", x, skip, gamma),
            node(MS + "SkipSimplifiedLayerNormalization", x, x[::-1], gamma, bias, **with_sum),
            node("SimplifiedLayerNormalization", x, gamma, epsilon=0.1, opset=14),
            node("SimplifiedLayerNormalization", x, skip[0], axis=1, opset=14),
        )

    def test_embeddings(self):
        name, ids = MS + "EmbedLayerNormalization", int32([4, 0, 6], [1, 1, 5])
        words, places, segments, (gamma, beta) = noise(7, 8), noise(5, 8), noise(2, 8), noise(2, 8)
        mask, outputs = int32([1, 1, 0], [1, 0, 0]), ["y", "lengths", "sum"]
        self.assert_like_onnx_runtime(
            node(name, ids, None, words, places, None, gamma, beta, outputs=outputs[:2]),
            node(
                name,
                ids,
                ids % 2,
                words,
                places,
                segments,
                gamma,
                beta,
                mask,
                int32([4, 2, 3]),
                outputs=outputs,
            ),
        )
        model, inputs = node(name, -ids, None, words, places, None, gamma, beta)
        self.assert_refused(
            model, "EmbedLayerNormalization", "-4 is not from 0 to 6", inputs=inputs
        )

    def test_quantized_embeddings(self):
        def embedding(dtype, has_segments):
            def unless_segments(values):
                return [t if has_segments or i != 2 else None for i, t in enumerate(values)]

            shapes, ids = [(7, 8), (5, 8), (2, 8), (8,), (8,)], int32([4, 0, 6], [1, 1, 5])
            middle = 128 * (dtype == "u1")
            return node(
                MS + "QEmbedLayerNormalization", ids, ids % 2 if has_segments else None,
                *unless_segments((noise(*s) * 30 + middle).astype(dtype) for s in shapes),
                int32([1, 1, 0], [1, 0, 0]) if has_segments else None,
                *unless_segments(abs(noise(5)) / 30),
                *unless_segments((np.arange(5) + middle).astype(dtype)), outputs=["y", "lengths"],
            )  # fmt: skip

        self.assert_like_onnx_runtime(*(embedding(t, s) for t in ("u1", "i1") for s in (0, 1)))

    def test_products(self):
        pairs = []
        for turns in itertools.product([0, 1], repeat=4):
            a, b = noise(2, 3, 4, 5), noise(2, 3, 5, 6)
            a, b = (
                t.swapaxes(2, 3) if turn else t for t, turn in zip([a, b], turns[:2], strict=True)
            )
            a, b = (
                np.moveaxis(t, 2, 0) if turn else t
                for t, turn in zip([a, b], turns[2:], strict=True)
            )
            flags = dict(
                zip(["transA", "transB", "transBatchA", "transBatchB"], turns, strict=True)
            )
            pairs.append(node(MS + "FusedMatMul", a, b, alpha=0.5, **flags))
        for activation, params in {
            "Relu": [],
            "Tanh": [],
            "Sigmoid": [],
            "Softplus": [],
            "Softsign": [],
            "LeakyRelu": ["alpha"],
            "Elu": ["alpha"],
            "ThresholdedRelu": ["alpha"],
            "HardSigmoid": ["alpha", "beta"],
            "Selu": ["alpha", "gamma"],
        }.items():
            given = {f"activation_{name}": 0.3 + i / 4 for i, name in enumerate(params)}
            pairs.append(
                node(
                    MS + "FusedGemm",
                    noise(3, 4),
                    noise(5, 4),
                    noise(5),
                    transB=1,
                    activation=activation,
                    **given,
                )
            )
        self.assert_like_onnx_runtime(*pairs)

    def test_convolutions(self):
        operands = noise(1, 4, 5, 5), noise(6, 2, 3, 3), noise(6)
        activations = [
            {"activation": "Relu"},
            {"activation": "Sigmoid"},
            {"activation": "LeakyRelu", "activation_params": [0.2]},
            {"activation": "Clip", "activation_params": [-1.0, 2.0]},
            {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
        ]
        self.assert_like_onnx_runtime(
            *[
                node(
                    MS + "FusedConv",
                    *operands,
                    addend,
                    group=2,
                    pads=[1] * 4,
                    constants=[1, 2],
                    **a,
                )
                for a, addend in itertools.product(activations, [None, noise(1, 6, 5, 5)])
            ]
        )
