"""ONNX Runtime's GroupQueryAttention, with every kind of cache."""

import itertools

import numpy as np
from cases import Case, operations_of, run
from harness import HOST, ModelTest, in_onnx_runtime, noise
from nodes import node

INPUTS = ["q", "k", "v", "past_k", "past_v", "last", "total", "cos", "sin", "positions"]
INPUTS += ["bias", "sinks", "k_scale", "v_scale"]
INPUTS += ["q_norm", "k_norm", "counts"]
ROTARY = {"cos": np.cos(noise(200, 8)), "sin": np.sin(noise(200, 8)), "do_rotary": 1}


def grouped(count, past, lengths=None, packed=False, **given):
    """`lengths` has each item's tokens after the step. The rest is inputs and attributes."""
    lengths = np.array(lengths or [past + count] * 2, np.int32)
    q, k = noise(len(lengths), count, 64), noise(len(lengths), count, 32)
    inputs = {"q": np.concatenate([q, k, -k], 2)} if packed else {"q": q, "k": k, "v": -k}
    if past:
        cache = noise(2, len(lengths), 2, past, 16)
        inputs |= {"past_k": cache[0], "past_v": cache[1]}
    inputs |= {"last": lengths - 1, "total": np.int32(given.pop("total", lengths.max()))} | given
    operands = [inputs.pop(name, None) for name in INPUTS]
    heads = {"num_heads": 4, "kv_num_heads": 2, "outputs": ["y", "k", "v"]}
    return node("com.microsoft.GroupQueryAttention", *operands, **heads | inputs)


def sliding(count, capacity, window, lengths, **given):
    return grouped(
        count, capacity, lengths, local_window_size=window, sliding_window_cache=1, **given
    )


def resident(tokens, capacity, window):
    """How many rows of a sliding cache are in use, by the operator's definition."""
    at_once = capacity - window + 1
    return tokens if tokens <= capacity else tokens - at_once * -((capacity - tokens) // at_once)


class GroupQuery(ModelTest):
    def assert_specified_parts_agree(self, *pairs):
        """Leaves out the rows of padding, and those of the cache that are not in use."""
        with run([Case(*pair) for pair in pairs], HOST) as results:
            for (model, inputs), result in zip(pairs, results, strict=True):
                own = {a.name: a.i for a in model.graph.node[0].attribute}
                with self.subTest(own=own, lengths=inputs["x5"] + 1, shape=inputs["x0"].shape):
                    self.assertEqual(result.problem, "")
                    both = list(result.outputs.values()), in_onnx_runtime(model, inputs)
                    for item, tokens in enumerate(inputs["x5"] + 1):
                        count, rows = inputs["x16"][item] if "x16" in inputs else tokens, tokens
                        if own.get("sliding_window_cache"):
                            rows = resident(tokens, inputs["x3"].shape[2], own["local_window_size"])
                        for y, k, v in both:
                            y[item, count:] = k[item, :, rows:] = v[item, :, rows:] = 0
                    self.assert_outputs(result, both[1], 2e-5)

    def test_a_cache_that_grows(self):
        self.assert_like_onnx_runtime(
            grouped(5, 0),
            grouped(1, 9, scale=0.1),
            grouped(3, 4, [7], **ROTARY),
            grouped(12, 0, packed=True, **ROTARY),
            grouped(1, 7, rotary_interleaved=1, **ROTARY),
            grouped(1, 7, positions=[[3], [20]], **ROTARY),
            grouped(2, 0, positions=[[3, 4], [3, 4]], **ROTARY),
            grouped(9, 0, local_window_size=3),
            grouped(1, 9, local_window_size=3, softcap=1.5),
            grouped(1, 7, bias=noise(2, 1, 1, 8)),
            grouped(1, 7, bias=noise(2, 1, 1, 8), softcap=1.5),
            grouped(4, 0, bias=noise(1, 4, 4, 4), softcap=1.5),
            grouped(4, 0, [4, 2], causal=0),
        )

    def test_unequal_lengths_and_a_cache_of_fixed_size(self):
        steps = [(1, 4, [5, 3]), (1, 4, [1, 5]), (6, 0, [6, 2, 1]), (70, 0, [3, 70])]
        steps += [(1, 20, [5, 3]), (1, 20, [20, 20]), (4, 20, [4, 2]), (3, 20, [9]), (12, 99, [90])]
        self.assert_like_onnx_runtime(
            *(
                grouped(*step, **how)
                for step in steps
                for how in [ROTARY, {"local_window_size": 3}]
            ),
            grouped(1, 4, [3], total=5, **ROTARY),
            grouped(1, 20, [5, 3], bias=noise(2, 4, 1, 5)),
        )

    def test_what_lies_in_unused_rows_does_not_count(self):
        model, inputs = grouped(1, 8, [5, 3])
        expected = in_onnx_runtime(model, inputs)
        for name in "x3", "x4":
            inputs[name][0, :, 4:] = inputs[name][1, :, 2:] = np.nan
        self.assert_outputs(self.result_of(model, inputs), expected, 2e-5)

    def test_an_empty_past_may_have_no_depth(self):
        result = self.result_of(*grouped(5, 0, past_k=noise(2, 2, 0, 0), past_v=noise(2, 2, 0, 0)))
        self.assert_outputs(result, in_onnx_runtime(*grouped(5, 0)), 2e-5)

    def test_padded_chunks(self):
        counts = np.array([4, 2, 0], np.int32)
        self.assert_specified_parts_agree(
            grouped(4, 20, [9, 2, 7], counts=counts, total=20, **ROTARY),
            grouped(4, 5, [9, 6, 3], counts=counts, local_window_size=2),
            grouped(1, 20, [9, 2, 7], counts=np.minimum(counts, 1), **ROTARY),
            sliding(4, 5, 3, [19, 2, 7], counts=counts, **ROTARY),
        )

    def test_a_sliding_cache(self):
        steps = [(1, [n, 2, n + 4]) for n in range(1, 14)] + [(2, [2, 2]), (11, [11, 11])]
        steps += [(count, [n]) for count in (2, 11) for n in (12, 13, 14, 15, 30)]
        sizes = [(3, 3), (6, 3), (4, 1), (40, 5)]
        self.assert_specified_parts_agree(
            *(
                sliding(count, *size, lengths, **ROTARY)
                for (count, lengths), size in itertools.product(steps, sizes)
            ),
            sliding(1, 5, 3, [9, 2], bias=noise(1, 4, 1, 9), softcap=2.0),
            sliding(4, 5, 3, [13], bias=noise(1, 1, 4, 13), sinks=noise(4)),
        )

    def test_sinks(self):
        self.assert_like_onnx_runtime(
            *(
                grouped(*step, **how)
                for step in [(1, 4, [5, 3]), (20, 0), (3, 4, [7])]
                for how in [
                    {"sinks": noise(4) * 3, "softcap": 1.0},
                    {"sinks": noise(4), "local_window_size": 2},
                    {"smooth_softmax": 1},
                ]
            )
        )

    def test_no_new_keys_over_another_layers_cache(self):
        none = {"k": noise(2, 0, 32), "v": noise(2, 0, 32)}
        self.assert_specified_parts_agree(
            grouped(1, 6, [6, 4], **none, **ROTARY),
            grouped(6, 6, [6, 6], **none, **ROTARY),
            grouped(1, 9, [6, 6], local_window_size=2, **none),
        )

    def test_the_norms_of_queries_and_keys(self):
        """ONNX Runtime has them only on GPUs, so here it is given what NumPy has normalized."""

        def normalized(x, weight, epsilon):
            heads = x.reshape(*x.shape[:2], -1, 16)
            scale = weight / np.sqrt(np.mean(heads**2, -1, keepdims=True) + np.float32(epsilon))
            return (heads * scale).reshape(x.shape)

        q, k, (a, b) = noise(2, 3, 64), noise(2, 3, 32), noise(2, 16)
        for given, epsilons in [
            ({}, (1e-6, 1e-6)),
            ({"qk_norm_epsilon": 0.5, "k_norm_epsilon": 2.0}, (0.5, 2)),
            ({"q_norm_epsilon": 0.5}, (0.5, 1e-6)),
        ]:
            before = {"q": normalized(q, a, epsilons[0]), "k": normalized(k, b, epsilons[1])}
            expected = in_onnx_runtime(*grouped(3, 0, **before, **ROTARY))
            result = self.result_of(*grouped(3, 0, q_norm=a, k_norm=b, **given, **ROTARY))
            self.assert_outputs(result, expected, 2e-5)

    def test_attributes_at_their_defaults(self):
        defaults = {"k_quant_type": "NONE", "v_quant_type": "NONE", "kv_cache_bit_width": 0}
        defaults |= {"qk_output": 0, "smooth_softmax": -1, "sliding_window_cache": 0, "causal": 1}
        defaults |= {"local_window_size": -1, "softcap": 0.0, "scale": 0.0, "do_rotary": 0}
        self.assert_like_onnx_runtime(grouped(1, 3, qk_norm_epsilon=1e-6, **defaults))

    def test_a_row_of_a_padded_batch_has_the_bits_of_that_row_alone(self):
        for count, past, tokens in (70, 0, 5), (1, 90, 33):
            model, inputs = grouped(count, past, [count + past, tokens], **ROTARY)
            real = min(count, tokens)
            alone = {name: inputs[f"x{i}"][1:, :real] for i, name in enumerate("qkv")}
            if past:
                alone |= {INPUTS[i]: inputs[f"x{i}"][1:, :, : tokens - 1] for i in (3, 4)}
            single = self.result_of(*grouped(real, 0, [tokens], **alone, **ROTARY))
            y = self.result_of(model, inputs).outputs["y"]
            np.testing.assert_array_equal(y[1:, :real], single.outputs["y"])

    def test_a_mask_is_never_written_out(self):
        model, _ = grouped(300, 400, [600], local_window_size=50)
        model.graph.initializer.extend(
            node("Identity", value, constants=[0])[0].graph.initializer[0]
            for value in (np.array([599], np.int32), np.int32(600))
        )
        model.graph.initializer[0].name, model.graph.initializer[1].name = "x5", "x6"
        steps = operations_of(model)
        self.assertEqual((steps.count("attention"), steps.count("select")), (1, 0))

    def test_refusals(self):
        for (model, inputs), words in [
            (grouped(1, 4, [6, 3], total=5), "seqlens_k of 5 does not suit"),
            (grouped(1, 4, [0, 5]), "seqlens_k of -1 does not suit"),
            (grouped(1, 4, [9, 9]), "more than the past's 4 keys"),
            (grouped(3, 0, [2, 2]), "total_sequence_length is less"),
            (grouped(2, 9, counts=np.array([2, 3], np.int32)), "does not suit 3 queries"),
            (grouped(1, 4, last=np.array([4], np.int32)), "a length for each item"),
            (grouped(1, 4, past_k=noise(2, 1, 4, 16)), "a past of [2, 1, 4, 16]"),
            (grouped(1, 4, k=noise(2, 3, 32)), "input 1 does not suit"),
            (grouped(1, 4, bias=noise(2, 1, 1, 4)), "a column for each key"),
            (grouped(1, 4, sinks=noise(3)), "input 11 is"),
            (grouped(1, 4, q_norm=noise(16)), "do not suit its attributes"),
            (grouped(1, 4, k_scale=noise(1)), "input 12 (k_scale)"),
            (grouped(1, 4, k_quant_type="PER_TENSOR"), "PER_TENSOR"),
            (grouped(1, 200, **ROTARY), "200 is not from 0 to 199"),
            (sliding(1, 2, 3, [1, 1]), "room for its window"),
        ]:
            with self.subTest(words):
                self.assert_refused(model, words, inputs=inputs)
