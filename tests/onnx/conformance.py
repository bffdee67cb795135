"""Runs the test cases that ship in the onnx package.

It fails if a case crashes or answers wrongly, if under 95% of the core cases pass, or if one is
refused without being listed here. Core cases use only the operators in docs/onnx.md, at opset 7 or
later, on float32, int32, int64 and bool.
It also fails if the cases that pass are not those in passing.txt, which --record rewrites.
The host "resaved" also has onnx's checker read each model as isotensor saves it.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from cases import HERE, HOSTS, Case, Result, Tensors, difference, run
from harness import in_onnx_runtime
from onnx import TensorProto, numpy_helper
from restated import restated

DATA = Path(onnx.__file__).parent / "backend/test/data"
RECORD = HERE / "passing.txt"
SUITES = ["node", "pytorch-converted", "pytorch-operator"]
CORE_TYPES = {TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL}
DELIBERATE_REFUSALS = {
    # ONNX Runtime gives another answer than this case expects, and neither can be told to be meant.
    "test_maxunpool_export_with_output_shape",
    # Scan of opset 8, a gap that docs/onnx.md lists.
    "test_scan_sum",
}
# These expect the corners to be aligned with an extent that is not whole. docs/onnx.md says why
# isotensor does not follow them. Each must give ONNX Runtime's answer instead.
DELIBERATE_DIFFERENCES = {
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
}


def documented_operators() -> set[str]:
    page = (HERE.parents[1] / "docs/onnx.md").read_text()
    table = page.split("## Operators")[1].split("\n## ")[0]
    cells = re.findall(r"^\|([^|]*)\|", table, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`(\w+)`", cell)}


def operators_in(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


def is_core(model: onnx.ModelProto, operators: set[str]) -> bool:
    ports = [*model.graph.input, *model.graph.output]
    return (
        set(operators_in(model.graph)) <= operators
        and all(opset.version >= 7 for opset in model.opset_import if not opset.domain)
        and all(port.type.tensor_type.elem_type in CORE_TYPES for port in ports)
    )


def read_tensors(folder: Path, model: onnx.ModelProto, kind: str) -> Tensors:
    """Leaves out what a .npy file cannot hold: loading refuses a model that has such a port."""
    weights = {tensor.name for tensor in model.graph.initializer}
    ports = [port for port in getattr(model.graph, kind) if port.name not in weights]
    tensors = {}
    for index, port in enumerate(ports):
        if not port.type.HasField("tensor_type"):
            continue
        tensor = onnx.load_tensor(folder / f"test_data_set_0/{kind}_{index}.pb")
        array = numpy_helper.to_array(tensor)
        if tensor.data_type == TensorProto.BFLOAT16:
            tensors[port.name] = array.astype(np.float32)
        elif tensor.data_type in (TensorProto.INT4, TensorProto.UINT4):
            tensors[port.name] = array.astype(np.int8)
        elif array.dtype.isbuiltin == 1 and array.dtype.kind in "fiub":
            tensors[port.name] = array
    return tensors


def objection_to(path: Path) -> str:
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return ""


def fault_in(result: Result, folder: Path, model: onnx.ModelProto) -> str:
    expected = read_tensors(folder, model, "output")
    if list(result.outputs) != list(expected):
        return f"outputs {list(result.outputs)} for {list(expected)}"
    saved = result.folder / "saved.onnx"
    # The checker also objects to some of the cases themselves, such as test_mvn.
    if (
        saved.exists()
        and (objection := objection_to(saved))
        and not objection_to(folder / "model.onnx")
    ):
        return objection
    inputs = read_tensors(folder, model, "input")
    expected = restated(folder.name, inputs, result.outputs, expected)
    if folder.name in DELIBERATE_DIFFERENCES:
        expected = dict(zip(expected, in_onnx_runtime(model, inputs), strict=True))
    # The suite's own tolerances. A bfloat16's last place is wider than they are.
    types = {port.name: port.type.tensor_type.elem_type for port in model.graph.output}
    return "".join(
        difference(
            result.outputs[name],
            value,
            2**-6 if types[name] == TensorProto.BFLOAT16 else 1e-3,
            1e-7,
        )
        for name, value in expected.items()
    )


def has_only_tensor_ports(model: onnx.ModelProto) -> bool:
    return all(
        port.type.HasField("tensor_type") for port in [*model.graph.input, *model.graph.output]
    )


def verdict_on(result: Result, folder: Path, model: onnx.ModelProto) -> tuple[str, str]:
    """The verdict and its cause."""
    if result.problem:
        return "refused", result.problem.split("model.onnx: ")[-1]
    if not has_only_tensor_ports(model):
        return "refused", "a sequence or an optional cannot be given or compared"
    if fault := fault_in(result, folder, model):
        return "wrong", fault
    return "different" if folder.name in DELIBERATE_DIFFERENCES else "pass", ""


def matches_record(host: str, passing: set[str]) -> bool:
    recorded = set(RECORD.read_text().split())
    for name in sorted(recorded - passing):
        print(f"{host}, lost: {name}")
    if gained := passing - recorded:
        print(f"{host}: {len(gained)} more cases pass. Run conformance.py native --record")
    return passing == recorded


def check(host: str, models: dict[Path, onnx.ModelProto], is_verbose: bool, records: bool) -> bool:
    operators = documented_operators()
    cases = [Case(at / "model.onnx", read_tensors(at, m, "input")) for at, m in models.items()]
    everything: Counter[str] = Counter()
    core: Counter[str] = Counter()
    passing = set()
    with run(cases, host) as results:
        for (folder, model), result in zip(models.items(), results, strict=True):
            verdict, cause = verdict_on(result, folder, model)
            counts = is_core(model, operators)
            if counts and verdict == "refused" and folder.name not in DELIBERATE_REFUSALS:
                verdict = "wrong"
            everything[verdict] += 1
            core[verdict] += counts
            if verdict == "pass":
                passing.add(f"{folder.parent.name}/{folder.name}")
            if verdict == "wrong" or (cause and is_verbose):
                print(f"{verdict}: {folder.name}: {cause}")
    for name, tally in [("core", core), ("all", everything)]:
        print(
            f"{host}, {name}: {tally['pass']} of {tally.total()} pass, "
            f"{tally['refused']} refused, {tally['different']} differ on purpose, "
            f"{tally['wrong']} wrong"
        )
    is_right = not everything["wrong"] and core["pass"] >= 0.95 * core.total() > 0
    if records and is_right:
        RECORD.write_text("".join(f"{name}\n" for name in sorted(passing)))
    return matches_record(host, passing) and is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", nargs="+", choices=HOSTS)
    parser.add_argument("--verbose", action="store_true", help="give the cause of every refusal")
    parser.add_argument("--record", action="store_true", help="rewrite passing.txt")
    arguments = parser.parse_args()
    folders = [folder for suite in SUITES for folder in sorted((DATA / suite).iterdir())]
    models = {folder: onnx.load(folder / "model.onnx") for folder in folders}
    verdicts = [
        check(host, models, arguments.verbose, arguments.record) for host in arguments.hosts
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
