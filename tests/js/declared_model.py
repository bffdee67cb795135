"""usage: declared_model.py PATH. Writes a model whose ports have types other than f32 and i64."""

import sys

import onnx

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
declared (double[n] time, uint8[n] level, bool[n] flag, float16[n] half)
    => (double[n] same_time, int32[n] count, bool[n] other_flag, float16[n] negated) {
    same_time = Identity(time)
    count = Cast<to = 6>(level)
    other_flag = Not(flag)
    negated = Neg(half)
}"""
onnx.save(onnx.parser.parse_model(MODEL), sys.argv[1])
