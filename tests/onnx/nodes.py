"""Models of one node, of any domain and with any number of operands and results."""

import numpy as np
from onnx import helper, numpy_helper


def integers(*values, dtype=np.int64):
    return np.array(values, dtype)


def node(operator, *operands, outputs=("y",), constants=(), opset=23, **attributes):
    """A model and its inputs. An operand of None, or an output named "", is left out."""
    domain, _, name = operator.rpartition(".")
    names = ["" if value is None else f"x{i}" for i, value in enumerate(operands)]
    inputs = {n: np.asarray(x) for n, x in zip(names, operands, strict=True) if n}
    weights = [numpy_helper.from_array(inputs.pop(names[i]), names[i]) for i in constants]
    graph = helper.make_graph(
        [helper.make_node(name, names, outputs, domain=domain, **attributes)],
        "g",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for n, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(output) for output in outputs if output],
        weights,
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs
