"""One ONNX node for each supported operator, at a realistic size and in its common types.

    python bench/make_operators.py OUT NAME...

Each OUT/NAME holds model.onnx, inputs/ and ONNX Runtime's first output as expected.npy.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
F32, F64, F16, BOOL = "float32", "float64", "float16", "bool"
U8, I8, I32, U32, I64 = "uint8", "int8", "int32", "uint32", "int64"
CODES = {F32: 1, U8: 2, I8: 3, I32: 6, I64: 7, BOOL: 9, F16: 10, F64: 11}


@dataclass(frozen=True)
class Operand:
    """Its values are made only when the model is written."""

    make: Callable[[np.random.Generator], Array]
    is_constant: bool = False


def given(*shape: int, dtype: str = F32, low: float = -2, high: float = 2) -> Operand:
    if np.dtype(dtype).kind in "iu" and (low, high) == (-2, 2):
        low, high = 1, 100
    if dtype == BOOL:
        return Operand(lambda random: random.random(shape) < 0.5)
    return Operand(lambda random: random.uniform(low, high, shape).astype(dtype))


def weight(*shape: int, dtype: str = F32, low: float = -0.1, high: float = 0.1) -> Operand:
    return replace(given(*shape, dtype=dtype, low=low, high=high), is_constant=True)


def codes(*shape: int, dtype: str = I8) -> Operand:
    """Small enough that ONNX Runtime's sums do not saturate."""
    return weight(*shape, dtype=dtype, low=-60 if dtype == I8 else 0, high=60)


def fixed(value: Any, dtype: str = I64) -> Operand:
    return Operand(lambda _: np.array(value, dtype), is_constant=True)


def real(value: Any) -> Operand:
    return fixed(value, F32)


def indices(*shape: int, below: int) -> Operand:
    return given(*shape, dtype=I64, low=0, high=below)


def shuffled(rows: int, columns: int, below: int) -> Operand:
    """No row repeats an index, so the order of a scatter does not matter."""
    return Operand(lambda random: random.random((rows, below)).argsort()[:, :columns])


def distinct_scores(count: int) -> Operand:
    return Operand(lambda random: random.permutation(count).astype(F32)[None, None] / count)


def boxes(*shape: int, extent: float) -> Operand:
    def make(random: np.random.Generator) -> Array:
        corners = random.uniform(0, 0.8 * extent, (*shape, 2))
        sizes = random.uniform(0.02 * extent, 0.2 * extent, (*shape, 2))
        return np.concatenate([corners, corners + sizes], -1).astype(F32)

    return Operand(make)


@dataclass(frozen=True)
class Case:
    operator: str
    operands: tuple[Operand | None, ...]
    attributes: dict[str, Any]
    outputs: int
    opset: int

    @property
    def tolerance(self) -> float:
        """Of the comparison with ONNX Runtime."""
        if self.operator.startswith(("Random", "Bernoulli", "Multinomial")):
            return math.inf
        if "QLinear" in self.operator:
            return 0.01  # one step, where a rounding is nearly a tie
        return 1e-3 if self.operator == "STFT" else 1e-4  # its transform is in float32


CASES: dict[str, Case] = {}


def case(
    name: str, *operands: Operand | None, outputs: int = 1, opset: int = 23, **attributes: Any
) -> None:
    """The name is the operator's, and then what sets this case apart, after a hyphen."""
    assert name not in CASES, name
    CASES[name] = Case(name.partition("-")[0], operands, attributes, outputs, opset)


def each(names: str, *operands: Operand | None, **attributes: Any) -> None:
    for name in names.split():
        case(name, *operands, **attributes)


SQUARE, MAP = (1024, 1024), (1, 64, 112, 112)
X, POSITIVE, UNIT = given(*SQUARE), given(*SQUARE, low=1), given(*SQUARE, low=-0.9, high=0.9)
FEATURES, TOKENS, IMAGE = given(*MAP), given(1, 512, 768), given(1, 3, 720, 1280)
FLAGS, BYTES = given(*SQUARE, dtype=BOOL), given(*SQUARE, dtype=U8)
CHANNELS, WIDTH = weight(64, low=0.5, high=1), weight(768, low=0.5, high=1)

# Element by element
each("Abs Neg Relu Sign Ceil Floor Round Reciprocal Exp Erf Sin Cos Sinh Cosh Atan Asinh", X)
each("Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Selu Shrink Sigmoid Softplus", X)
each("Softsign Tanh ThresholdedRelu IsNaN IsInf Dropout", X)
case("Swish", X, opset=24)
each("Log Sqrt Acosh", POSITIVE)
each("Asin Acos Atanh Tan", UNIT)
each("Add Sub Mul Max Min Less LessOrEqual Greater GreaterOrEqual Equal", X, X)
each("Sum Mean", X, X, X)
each("Div Pow", POSITIVE, POSITIVE)
case("Pow-square", X, real(2))
case("Mod", X, POSITIVE, fmod=1)
case("Add-channels", FEATURES, weight(64, 1, 1))
case("PRelu", FEATURES, weight(64, 1, 1))
case("Clip", X, real(-1), real(1))
case("Where", FLAGS, X, X)
case("Not", FLAGS)
each("And Or Xor", FLAGS, FLAGS)
for dtype, operators in {
    U8: "Add Mul BitwiseAnd",
    I32: "Add Mul Div Mod Max Equal BitwiseOr BitwiseXor",
    I64: "Add Sub Mul Div Min Less Equal",
    F64: "Add Mul",
    F16: "Add",
}.items():
    for operator in operators.split():
        case(f"{operator}-{dtype}", *[given(*SQUARE, dtype=dtype)] * 2)
each("Abs-int32 Neg-int32 BitwiseNot-int32", given(*SQUARE, dtype=I32))
case("BitShift-uint8", BYTES, fixed(2, U8), direction="RIGHT")
case("Clip-int64", given(*SQUARE, dtype=I64), fixed(10), fixed(90))
case("Where-int64", FLAGS, *[given(*SQUARE, dtype=I64)] * 2)
for source, targets in {
    F32: (F16, U8, I32, I64, BOOL, F64),
    F16: (F32,),
    U8: (F32,),
    BOOL: (F32, I64),
    I32: (F32, I64),
    I64: (F32, I32, BOOL),
}.items():
    for target in targets:
        values = given(*SQUARE, dtype=source, low=0, high=200)
        case(f"Cast-{source}-{target}", values, to=CODES[target])
case("CastLike", X, fixed(0, F16))

# Reductions
each("ReduceSum ReduceMean ReduceMax ReduceMin ReduceL1 ReduceL2", POSITIVE, fixed([1]))
each("ReduceLogSum ReduceLogSumExp ReduceSumSquare", POSITIVE, fixed([1]))
NEAR_ONE = given(*SQUARE, low=0.99, high=1.01)
case("ReduceProd", NEAR_ONE, fixed([1]))
each("ReduceSum-rows ReduceMax-rows", X, fixed([0]))
case("ReduceMean-pixels", FEATURES, fixed([2, 3]))
each("ReduceSum-int64 ReduceMax-int64", given(*SQUARE, dtype=I64), fixed([1]))
each("ArgMax ArgMin Hardmax Softmax LogSoftmax LpNormalization", X, axis=1)
each("ArgMax-channels Softmax-channels", FEATURES, axis=1)
case("CumSum", POSITIVE, fixed(1))
case("CumSum-rows", POSITIVE, fixed(0))
case("CumSum-int64", given(*SQUARE, dtype=I64), fixed(1))
case("CumProd", NEAR_ONE, fixed(1), opset=26)
case("TopK", given(8, 50257), fixed([50]), outputs=2)
case("TopK-sort", given(1, 200_000), fixed([200_000]), outputs=2)
each("LayerNormalization", TOKENS, WIDTH, WIDTH)
each("RMSNormalization", TOKENS, WIDTH)
case("BatchNormalization", FEATURES, *[CHANNELS] * 4)
case("InstanceNormalization", FEATURES, CHANNELS, CHANNELS)
case("GroupNormalization", FEATURES, CHANNELS, CHANNELS, num_groups=8)
each("MeanVarianceNormalization GlobalAveragePool GlobalMaxPool", FEATURES)
case("GlobalLpPool", FEATURES, opset=21)
case("LRN", given(1, 96, 55, 55), size=5)

# Moving elements
each("Identity Flatten Trilu Transpose", X)
case("Reshape", X, fixed([512, -1]))
case("Squeeze", FEATURES, fixed([0]))
case("Unsqueeze", X, fixed([0]))
case("Transpose-heads", given(1, 1024, 12, 64), perm=[0, 2, 1, 3])
case("Transpose-uint8", given(1, 720, 1280, 3, dtype=U8), perm=[0, 3, 1, 2])
case("Transpose-int64", given(*SQUARE, dtype=I64))
case("Concat", FEATURES, FEATURES, axis=1)
case("Split", X, axis=1, num_outputs=2, outputs=2)
case("Slice", IMAGE, fixed([0, 0]), fixed([720, 1280]), fixed([2, 3]), fixed([2, 2]))
case("Expand", given(1024, 1), fixed(SQUARE))
case("Tile", given(256, 256), fixed([4, 4]))
case("Pad", FEATURES, fixed([0, 0, 1, 1] * 2))
case("Pad-reflect", FEATURES, fixed([0, 0, 3, 3] * 2), mode="reflect")
case("CenterCropPad", IMAGE, fixed([1, 3, 640, 640]))
each("DepthToSpace SpaceToDepth", FEATURES, blocksize=2)
case("Gather", weight(30000, 384), indices(8, 256, below=30000))
case("Gather-columns", X, indices(512, below=1024), axis=1)
case("GatherElements", X, indices(*SQUARE, below=1024), axis=1)
case("GatherND", X, indices(100_000, 2, below=1024))
case("ScatterElements", X, shuffled(1024, 256, 1024), given(1024, 256), axis=1)
ROWS = Operand(lambda random: random.permutation(1024)[:512, None])
case("ScatterND", X, ROWS, given(512, 1024))
case("TensorScatter", given(1, 8, 2048, 64), given(1, 8, 16, 64), fixed([100]), opset=24)
case("OneHot", indices(1024, below=1000), fixed(1000), real([0, 1]))
case("ReverseSequence", given(128, 32, 256), given(32, dtype=I64))
case("EyeLike", X)
case("ConstantOfShape", Operand(lambda _: np.array(SQUARE)))
case("Range", Operand(lambda _: np.array(0)), fixed(1_000_000), fixed(1))
case("NonZero", FLAGS)
case("Compress", X, given(1024, dtype=BOOL), axis=0)
case("Unique", indices(100_000, below=30000))

# Products and windows
case("MatMul", TOKENS, weight(768, 768))
case("MatMul-batched", given(12, 256, 64), given(12, 64, 256))
case("MatMul-int32", *[given(128, 128, dtype=I32)] * 2)
case("MatMul-float64", *[given(256, 256, dtype=F64)] * 2)
case("Gemm", given(1, 4096), weight(1000, 4096), weight(1000), transB=1)
case("Einsum", given(12, 256, 64), given(12, 256, 64), equation="hqd,hkd->hqk")
case("Det", given(1000, 8, 8, low=-1, high=1))
SAME = [1, 1, 1, 1]
case("Conv", given(1, 64, 56, 56), weight(64, 64, 3, 3), pads=SAME)
case("Conv-1x1", FEATURES, weight(64, 64, 1, 1))
case("Conv-depthwise", FEATURES, weight(64, 1, 3, 3), group=64, pads=SAME)
case("Conv-grouped", given(1, 128, 56, 56), weight(128, 4, 3, 3), group=32, pads=SAME)
case("Conv-one-channel", given(1, 1, 720, 1280), weight(1, 1, 5, 5))
case("Conv-1d", given(1, 128, 4000), weight(128, 128, 3), dilations=[3])
case("Conv-3d", given(1, 16, 16, 32, 32), weight(16, 16, 3, 3, 3))
case("ConvTranspose", given(1, 64, 56, 56), weight(64, 32, 4, 4), strides=[2, 2], pads=SAME)
case("ConvTranspose-depthwise", given(1, 64, 56, 56), weight(64, 1, 4, 4), strides=[2, 2], group=64)
case("DeformConv", given(1, 32, 56, 56), weight(32, 32, 3, 3), given(1, 18, 54, 54))
case("Col2Im", given(1, 288, 54 * 54), fixed([56, 56]), fixed([3, 3]))
each("MaxPool AveragePool LpPool", FEATURES, kernel_shape=[3, 3], strides=[2, 2], pads=SAME)
case("MaxPool-indices", FEATURES, kernel_shape=[2, 2], strides=[2, 2], outputs=2)
CORNERS = Operand(lambda _: np.arange(64 * 112 * 112).reshape(MAP)[..., ::2, ::2].copy())
case("MaxUnpool", given(1, 64, 56, 56), CORNERS, kernel_shape=[2, 2], strides=[2, 2])
HEADS = given(1, 12, 512, 64)
case("Attention", HEADS, HEADS, HEADS, is_causal=1)
case("RotaryEmbedding", HEADS, weight(512, 32), weight(512, 32), indices(1, 512, below=512))
for operator, gates in {"LSTM": 4, "GRU": 3, "RNN": 1}.items():
    matrix = weight(1, gates * 256, 256)
    case(operator, given(100, 1, 256), matrix, matrix, hidden_size=256)

# Images and boxes
SIZE = fixed([1, 3, 640, 640])
case("Resize-nearest-4K", given(1, 3, 2160, 3840), None, None, SIZE)
case("Resize-nearest", given(1, 64, 56, 56), None, real([1, 1, 2, 2]))
case("Resize-linear", IMAGE, None, None, SIZE, mode="linear")
case("Resize-cubic", IMAGE, None, None, SIZE, mode="cubic")
case("Resize-antialiased", IMAGE, None, None, fixed([1, 3, 224, 224]), mode="linear", antialias=1)
case("Upsample", given(1, 64, 56, 56), real([1, 1, 2, 2]), mode="linear", opset=9)
case("GridSample", given(1, 32, 128, 128), given(1, 128, 128, 2, low=-1, high=1))
case("AffineGrid", given(1, 2, 3), SIZE)
PYRAMID = given(1, 256, 50, 50)
CROPS = boxes(100, extent=50), fixed([0] * 100)
case("RoiAlign", PYRAMID, *CROPS, output_height=7, output_width=7, opset=21)
REGIONS = Operand(lambda random: np.pad(boxes(100, extent=50).make(random), ((0, 0), (1, 0))))
case("MaxRoiPool", PYRAMID, REGIONS, pooled_shape=[7, 7], opset=21)
for name, count in {"NonMaxSuppression": 8400, "NonMaxSuppression-million": 1_000_000}.items():
    limits = fixed([300]), real([0.5]), real([0.25])
    case(name, boxes(1, count, extent=640), distinct_scores(count), *limits)

# Signals and random numbers
case("DFT", given(100, 1024, 1), None, fixed(1))
case("STFT", given(1, 160_000, 1), fixed(160), weight(400))
each("RandomNormalLike RandomUniformLike", X, opset=21)
case("Bernoulli", given(*SQUARE, low=0, high=1), opset=21)
case("Multinomial", given(8, 50257), opset=21)

# Quantized
SCALE, ZERO, NO_ZERO = real(0.05), fixed(128, U8), fixed(0, I8)
ROW_BYTES, MAP_BYTES = given(512, 768, dtype=U8), given(1, 64, 56, 56, dtype=U8)
case("QuantizeLinear", X, SCALE, ZERO)
case("DequantizeLinear", BYTES, SCALE, ZERO)
case("DynamicQuantizeLinear", X, outputs=3)
case("MatMulInteger", ROW_BYTES, codes(768, 768), ZERO)
case("ConvInteger", MAP_BYTES, codes(64, 64, 3, 3, dtype=U8), ZERO)
case("QLinearMatMul", ROW_BYTES, SCALE, ZERO, codes(768, 768), SCALE, NO_ZERO, real(4), ZERO)
case("QLinearConv", MAP_BYTES, SCALE, ZERO, codes(64, 64, 3, 3), SCALE, NO_ZERO, real(4), ZERO)
each(
    "com.microsoft.QLinearAdd com.microsoft.QLinearMul", *[BYTES, SCALE, ZERO] * 2, real(0.25), ZERO
)
each("com.microsoft.QLinearSigmoid com.microsoft.QLinearLeakyRelu", BYTES, *[SCALE, ZERO] * 2)
case("com.microsoft.QLinearGlobalAveragePool", MAP_BYTES, *[SCALE, ZERO] * 2)
case("com.microsoft.DynamicQuantizeMatMul", TOKENS, codes(768, 768), SCALE)
BLOCKS = weight(768, 24, 16, dtype=U8, low=0, high=256), weight(768 * 24)
case("com.microsoft.MatMulNBits", TOKENS, *BLOCKS, K=768, N=768, bits=4, block_size=32)

# ONNX Runtime's and scikit-learn's
each("com.microsoft.BiasGelu com.microsoft.FastGelu", TOKENS, WIDTH)
case("com.microsoft.QuickGelu", TOKENS)
case("com.microsoft.SkipLayerNormalization", TOKENS, TOKENS, WIDTH, WIDTH)
case("com.microsoft.SkipSimplifiedLayerNormalization", TOKENS, TOKENS, WIDTH)
case("com.microsoft.FusedMatMul", TOKENS, weight(768, 768), alpha=0.5)
case("com.microsoft.Attention", TOKENS, weight(768, 2304), weight(2304), num_heads=12)
case("com.microsoft.MultiHeadAttention", TOKENS, TOKENS, TOKENS, num_heads=12)
TABLE, COLUMNS = given(10_000, 64), [1 + i / 64 for i in range(64)]
case("ai.onnx.ml.Scaler", TABLE, offset=COLUMNS, scale=COLUMNS)
case("ai.onnx.ml.Normalizer", TABLE, norm="L2")
case("ai.onnx.ml.Binarizer", TABLE)
case("ai.onnx.ml.Imputer", TABLE, imputed_value_floats=COLUMNS, replaced_value_float=float("nan"))
case("ai.onnx.ml.LinearRegressor", TABLE, coefficients=COLUMNS, intercepts=[1.0])
case("ai.onnx.ml.ArrayFeatureExtractor", TABLE, fixed(range(0, 64, 2)))


def write(folder: Path) -> None:
    import onnx
    import onnxruntime
    from onnx import helper, numpy_helper

    chosen, random = CASES[folder.name], np.random.default_rng(0)
    names = [f"x{i}" if operand else "" for i, operand in enumerate(chosen.operands)]
    feed, constants = {}, []
    for name, operand in zip(names, chosen.operands, strict=True):
        if operand and operand.is_constant:
            constants.append(numpy_helper.from_array(operand.make(random), name))
        elif operand:
            feed[name] = np.array(operand.make(random), order="C")
    domain, _, operator = chosen.operator.rpartition(".")
    results = [f"y{i}" for i in range(chosen.outputs)]
    node = helper.make_node(operator, names, results, domain=domain, **chosen.attributes)

    def ports(values: dict[str, Array]) -> list[onnx.ValueInfoProto]:
        code = helper.np_dtype_to_tensor_dtype
        return [helper.make_tensor_value_info(n, code(v.dtype), v.shape) for n, v in values.items()]

    def model(outputs: list[onnx.ValueInfoProto]) -> bytes:
        graph = helper.make_graph([node], folder.name, ports(feed), outputs, constants)
        opsets = [helper.make_opsetid(*pair) for pair in ({domain: 1} | {"": chosen.opset}).items()]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
        )

    untyped = model([helper.make_empty_tensor_value_info(name) for name in results])
    answers = onnxruntime.InferenceSession(untyped).run(None, feed)
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(model(ports(dict(zip(results, answers, strict=True)))))
    for name, values in feed.items():
        np.save(folder / "inputs" / f"{name}.npy", values)
    np.save(folder / "expected.npy", answers[0])


if __name__ == "__main__":
    for task in sys.argv[2:]:
        write(Path(sys.argv[1], task))
