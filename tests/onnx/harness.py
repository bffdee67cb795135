"""Small models from ONNX's text syntax, run on the host that ISO_HOST names."""

import os
import unittest

import numpy as np
import onnx
import onnx.parser
from cases import Case, difference, run

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.set_default_logger_severity(4)
HOST = os.environ.get("ISO_HOST", "native")


def parse(text, opset=18):
    return onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}, "local": 1]> {text}'
    )


def floats(*values):
    return np.array(values, np.float32)


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def in_onnx_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


class ModelTest(unittest.TestCase):
    def result_of(self, model, inputs):
        with run([Case(model, inputs)], HOST) as (result,):
            return result

    def assert_outputs(self, result, expected, tolerance):
        self.assertEqual(result.problem, "")
        for actual, wanted in zip(result.outputs.values(), expected, strict=True):
            self.assertEqual(difference(actual, wanted, tolerance, tolerance), "")

    def assert_gives(self, model, inputs, *expected):
        self.assert_outputs(self.result_of(model, inputs), expected, 0)

    def assert_like_onnx_runtime(self, *pairs):
        """Each pair is a model and its inputs. Natively the model is also saved and read again."""
        cases = [Case(*pair) for pair in pairs]
        for host in [HOST, "resaved"] if HOST == "native" else [HOST]:
            with run(cases, host) as results:
                for case, result in zip(cases, results, strict=True):
                    with self.subTest(host=host, last_node=str(case.model.graph.node[-1])):
                        self.assert_outputs(result, in_onnx_runtime(case.model, case.inputs), 2e-5)

    def assert_refused(self, model, *words, inputs=None):
        problem = self.result_of(model, inputs or {"x": floats(1)}).problem
        for word in words:
            self.assertIn(word, problem)
