"""Small files that ask for too much are refused, natively under a 1 GB memory cap."""

import cases
import onnx
from harness import HOST, ModelTest, floats, parse
from onnx import TensorProto, helper

cases.HOSTS["native"] = ["sh", "-c", 'ulimit -v 1000000 && exec "$0"', *cases.HOSTS["native"]]


def graph_of(body):
    return parse(f"g (float[1] x) => (float[1] y) {{ {body} }}")


def with_weight(**fields):
    model = graph_of("y = Add(x, w)")
    model.graph.initializer.append(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields))
    return model


def external(**entries):
    pairs = [onnx.StringStringEntryProto(key=key, value=value) for key, value in entries.items()]
    return {"data_location": TensorProto.EXTERNAL, "external_data": pairs}


def with_functions(bodies):
    heading = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    functions = [f"{heading} f{i} (x) => (y) {{ {body} }}" for i, body in enumerate(bodies)]
    return parse("g (float[1] x) => (float[1] y) { y = local.f0(x) }" + "\n".join(functions))


def delimited(number, payload):
    """A protobuf field, since protobuf's own library will not nest deeply."""
    size, length = len(payload), []
    while size >= 128:
        size, low = divmod(size, 128)
        length.append(low + 128)
    return bytes([number << 3 | 2, *length, size]) + payload


class Limits(ModelTest):
    def test_a_huge_declared_tensor(self):
        self.assert_refused(with_weight(dims=[10**8, 2], raw_data=b"1234"), '"w"', "800000000")
        self.assert_refused(with_weight(dims=[10**8, 2], float_data=[1]), '"w"', "800000000")
        self.assert_refused(with_weight(dims=[2**40, 2**40]), "too large")
        self.assert_refused(with_weight(dims=[-1]), "negative")
        largest = (2**31 if HOST == "wasm" else 2**63) // 4 - 1
        self.assert_refused(with_weight(dims=[largest]), "truncated")
        self.assert_refused(with_weight(dims=[largest + 1]), "too large")
        self.assert_refused(with_weight(dims=[1] * 9, float_data=[1]), "more than 8 axes")
        beyond = external(location="model.onnx")
        self.assert_refused(with_weight(dims=[10**8, 2], **beyond), "truncated")

    def test_external_data_stays_inside_the_folder(self):
        causes = {"/model.onnx": "absolute", "C:\\a": "absolute", "": "empty"}
        causes |= dict.fromkeys(["../0/model.onnx", "a/../model.onnx", "..\\a"], '".." part')
        for location, cause in causes.items():
            model = with_weight(dims=[1], **external(location=location))
            self.assert_refused(model, f'external data "{location}"', cause)
        for offset in ["-4", "9" * 30, "0x10"]:
            model = with_weight(dims=[1], **external(location="model.onnx", offset=offset))
            self.assert_refused(model, "not a number of bytes")

    def test_a_file_counts_once_however_its_name_is_spelt(self):
        model = graph_of("y = Neg(x)")
        model.doc_string = " " * 2**20
        for i in range(20):
            place = external(location="./" * i + "." + "/" * (1 + i % 2) + "model.onnx")
            model.graph.initializer.add(name=f"w{i}", data_type=1, dims=[2**18], **place)
        self.assert_refused(model, "expand past the limit")
        del model.graph.initializer[4:]
        self.assert_gives(model, {"x": floats(1)}, floats(-1))

    def test_cycles(self):
        self.assert_refused(graph_of("a = Add(x, y)\ny = Neg(a)"), "cycle")
        self.assert_refused(graph_of("y = Neg(y)"), "cycle")
        self.assert_refused(graph_of("y = Neg(nowhere)"), '"nowhere" is not defined')
        self.assert_refused(graph_of("y = Neg(x)\ny = Abs(x)"), '"y" is defined twice')
        self.assert_refused(with_functions(["y = local.f1(x)", "y = local.f0(x)"]), "32 deep")

    def test_calls_that_double_at_each_level(self):
        bodies = [f"a = local.f{i + 1}(x)\ny = local.f{i + 1}(a)" for i in range(30)]
        self.assert_refused(with_functions([*bodies, "y = Neg(x)"]), "expand past the limit")

    def test_deep_nesting(self):
        nested = b""
        for _ in range(3000):
            nested = delimited(1, delimited(4, b"If") + delimited(5, delimited(6, nested)))
        model = graph_of("y = Neg(x)")
        graph = model.graph.SerializeToString() + nested
        model.ClearField("graph")
        self.assert_refused(model.SerializeToString() + delimited(7, graph), "32 deep")

    def test_100000_nodes_in_the_worst_order(self):
        names = ["x", *map(str, range(99_999)), "y"]
        model = graph_of("")
        model.graph.initializer.append(helper.make_tensor("one", TensorProto.FLOAT, [], [1]))
        for i in reversed(range(100_000)):
            model.graph.node.add(op_type="Add", input=[names[i], "one"], output=[names[i + 1]])
        self.assert_gives(model, {"x": floats(1)}, floats(100_001))
