"""Saved programs pass onnx's checker and run in ONNX Runtime."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import samples
from cases import BUILD, Case, difference, run
from harness import ModelTest, floats, in_onnx_runtime, noise, parse


def is_ordinary(array):
    """Runtimes differ on NaN, infinities, overflow and subnormals."""
    magnitudes = np.abs(array[array != 0].astype(np.float64))
    return bool(np.all((magnitudes > 1e-15) & (magnitudes < 1e15)))


class Saving(ModelTest):
    def test_every_case_of_the_table(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        program = BUILD / "tests/cases/test_cases_compiled"
        subprocess.run([program, folder], check=True, capture_output=True)
        compared = 0
        for path in sorted(folder.glob("*.onnx")):
            with self.subTest(path.name), np.load(path.with_suffix(".npz")) as tensors:
                model = onnx.load(path)
                onnx.checker.check_model(model, full_check=True)
                (y,) = in_onnx_runtime(model, {"input": tensors["input"]})
                self.assertEqual(y.shape, tensors["output"].shape)
                weights = map(onnx.numpy_helper.to_array, model.graph.initializer)
                numbers = [w for w in weights if w.dtype == np.float32]
                if all(map(is_ordinary, [*tensors.values(), *numbers])):
                    self.assertEqual(difference(tensors["output"], y, 1e-4, 1e-4), "")
                    compared += 1
        self.assertGreater(compared, 1000)

    def test_a_loaded_model_keeps_its_ports(self):
        texts = [samples.NETWORK, samples.BRANCHES, samples.FUNCTIONS]
        inputs = [noise(3, 1, 4, 5), floats(1, 2, 3), noise(2, 3)]
        cases = [Case(parse(text), {"x": x}) for text, x in zip(texts, inputs, strict=True)]
        with run(cases, "resaved") as results:
            for case, result in zip(cases, results, strict=True):
                saved = onnx.load(result.folder / "saved.onnx")
                onnx.checker.check_model(saved, full_check=True)
                self.assertEqual(saved.graph.input, case.model.graph.input)
                self.assertEqual(saved.graph.output, case.model.graph.output)
                self.assert_outputs(result, in_onnx_runtime(saved, case.inputs), 2e-5)
