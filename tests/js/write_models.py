"""usage: write_models.py MODEL. Writes variants of it, good and bad, to the current folder."""

import sys
from contextlib import contextmanager
from pathlib import Path

import onnx
from onnx.external_data_helper import set_external_data


@contextmanager
def variant(name):
    model = onnx.load(sys.argv[1])
    yield model.graph
    Path(f"{name}.onnx").write_bytes(model.SerializeToString())


onnx.save(onnx.load(sys.argv[1]), "split.onnx", save_as_external_data=True, location="data #1.bin")

for name, location in {"parent": "a/../../secret", "absolute": "/secret"}.items():
    with variant(name) as graph:
        set_external_data(graph.initializer[0], location)
        graph.initializer[0].ClearField("raw_data")

with variant("huge") as graph:
    graph.initializer[0].dims[:] = [250_000_000]

with variant("cycle") as graph:
    graph.node[0].input[0] = graph.node[-1].output[0]

with variant("open") as graph:
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
