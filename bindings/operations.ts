/**
 * The one list of operations. The build derives from it the module's exports and, for each entry, a
 * wrapper around the C function of the same name and parameters. A parameter's type, as it is
 * spelled here, selects its conversion in call.ts; a leading `Any` is left out.
 */
import type { AnyTensor, Tensor } from "./tensor.js";
import type {
  Activation,
  AttentionOptions,
  ConvOptions,
  Dims,
  DType,
  ImageOptions,
  IndexedFunction,
  Int,
  Long,
  Picture,
  ResizeMode,
  SampleOptions,
  ScalarFunction,
} from "./types.js";

/** A number counts as an "f32" tensor of rank 0. */
export type Operand = Tensor | number;
type AnyOperand = AnyTensor | number;

/** Functions of the engine alone. */
export interface Constructors {
  /** An "f32" tensor with `value` everywhere. */
  full(shape: Dims, value: number): Tensor;
  /** An "f32" tensor of zeros. */
  zeros(shape: Dims): Tensor;
  /** An "f32" tensor of ones. */
  ones(shape: Dims): Tensor;
  /** start, start + 1, ... as "f32". */
  arange(start: number, count: Long): Tensor;
  /** Joins tensors along an axis that they have. */
  concat(parts: readonly Tensor[], axis: Int): Tensor;
  /** Joins tensors of one shape along a new axis. */
  stack(parts: readonly Tensor[], axis: Int): Tensor;
  /** NumPy's einsum, as in "bij,bjk->bik". The operands are multiplied from left to right. */
  einsum(equation: string, operands: readonly Tensor[]): Tensor;
  /** A [1, 3, height, width] tensor: stretched, cropped or letterboxed, then normalised. */
  fromImage(image: Picture, options?: ImageOptions): Tensor;
}

/** Functions of the engine, and methods of their first argument. Negative axes count from the end. */
export interface Operations {
  /** A cast to "i64" truncates and saturates, and NaN gives 0. */
  cast(t: AnyTensor, dtype: DType): Tensor;
  /** Sets a limit on threads that results inherit. 0 is no limit. */
  withWorkers(t: Tensor, count: Int): Tensor;

  /** a + b, broadcast as in NumPy. Exact on two "i64" tensors. */
  add(a: AnyOperand, b: AnyOperand): Tensor;
  /** a - b, broadcast as in NumPy. Exact on two "i64" tensors. */
  sub(a: AnyOperand, b: AnyOperand): Tensor;
  /** a * b, broadcast as in NumPy. Exact on two "i64" tensors. */
  mul(a: AnyOperand, b: AnyOperand): Tensor;
  /** a / b as "f32". Division by zero gives an infinity or NaN. */
  div(a: AnyOperand, b: AnyOperand): Tensor;
  /** The larger of each pair. NaN passes through. */
  maximum(a: AnyOperand, b: AnyOperand): Tensor;
  /** The smaller of each pair. NaN passes through. */
  minimum(a: AnyOperand, b: AnyOperand): Tensor;
  /** a to the power of b. */
  pow(a: AnyOperand, b: AnyOperand): Tensor;
  /** t + value. */
  addScalar(t: AnyTensor, value: number): Tensor;
  /** t - value. */
  subScalar(t: AnyTensor, value: number): Tensor;
  /** t * value. */
  mulScalar(t: AnyTensor, value: number): Tensor;
  /** t / value. */
  divScalar(t: AnyTensor, value: number): Tensor;

  /** 1 where a < b, else 0. */
  less(a: AnyTensor, b: AnyTensor): Tensor;
  /** 1 where a <= b, else 0. */
  lessEqual(a: AnyTensor, b: AnyTensor): Tensor;
  /** 1 where a > b, else 0. */
  greater(a: AnyTensor, b: AnyTensor): Tensor;
  /** 1 where a >= b, else 0. */
  greaterEqual(a: AnyTensor, b: AnyTensor): Tensor;
  /** 1 where a equals b, else 0. */
  equal(a: AnyTensor, b: AnyTensor): Tensor;
  /** 1 where a differs from b or either is NaN, else 0. */
  notEqual(a: AnyTensor, b: AnyTensor): Tensor;
  /** 1 where t < value, else 0. */
  lessScalar(t: AnyTensor, value: number): Tensor;
  /** 1 where t <= value, else 0. */
  lessEqualScalar(t: AnyTensor, value: number): Tensor;
  /** 1 where t > value, else 0. */
  greaterScalar(t: AnyTensor, value: number): Tensor;
  /** 1 where t >= value, else 0. */
  greaterEqualScalar(t: AnyTensor, value: number): Tensor;
  /** 1 where t equals value, else 0. */
  equalScalar(t: AnyTensor, value: number): Tensor;
  /** 1 where t differs from value or either is NaN, else 0. */
  notEqualScalar(t: AnyTensor, value: number): Tensor;
  /** `yes` where the mask is not zero, `no` elsewhere. All three broadcast. */
  select(mask: AnyTensor, yes: AnyTensor, no: AnyTensor): Tensor;
  /** Brings each element between `low` and `high`. NaN passes through. */
  clamp(t: AnyTensor, low: number, high: number): Tensor;

  /** e to the power of each element. */
  exp(t: AnyTensor): Tensor;
  /** The natural logarithm. */
  log(t: AnyTensor): Tensor;
  /** The square root. */
  sqrt(t: AnyTensor): Tensor;
  /** Each element with the other sign. */
  neg(t: AnyTensor): Tensor;
  /** The absolute value. */
  abs(t: AnyTensor): Tensor;
  /** The error function. */
  erf(t: AnyTensor): Tensor;
  /** The sine, of radians. */
  sin(t: AnyTensor): Tensor;
  /** The cosine, of radians. */
  cos(t: AnyTensor): Tensor;
  /** Rounds down. */
  floor(t: AnyTensor): Tensor;
  /** Rounds up. */
  ceil(t: AnyTensor): Tensor;
  /** Rounds to the nearest whole number, and halves to the even one. */
  round(t: AnyTensor): Tensor;

  /** max(x, 0). */
  relu(t: AnyTensor): Tensor;
  /** min(max(x, 0), 6). */
  relu6(t: AnyTensor): Tensor;
  /** x above zero, and slope * x below. */
  leakyRelu(t: AnyTensor, slope: number): Tensor;
  /** 1 / (1 + exp(-x)). */
  sigmoid(t: AnyTensor): Tensor;
  /** x * sigmoid(x). */
  silu(t: AnyTensor): Tensor;
  /** The hyperbolic tangent. */
  tanh(t: AnyTensor): Tensor;
  /** relu6(x + 3) / 6. */
  hardSigmoid(t: AnyTensor): Tensor;
  /** x * hardSigmoid(x). */
  hardSwish(t: AnyTensor): Tensor;
  /** GELU in its exact form, with erf. */
  gelu(t: AnyTensor): Tensor;
  /** GELU approximated with tanh. */
  geluTanh(t: AnyTensor): Tensor;
  /** Applies an activation that is given as a value. */
  activate(t: AnyTensor, activation: Activation): Tensor;
  /** Applies the caller's own function. What it throws is thrown from here. */
  apply(t: AnyTensor, fn: ScalarFunction): Tensor;
  /** `apply` with a function of the row-major index and the value. */
  applyIndexed(t: AnyTensor, fn: IndexedFunction): Tensor;

  /** The sum of all elements, with rank 0. */
  sum(t: AnyTensor): Tensor;
  /** The mean of all elements, with rank 0; NaN for none. */
  mean(t: AnyTensor): Tensor;
  /** The largest element, with rank 0; -Infinity for none. */
  max(t: AnyTensor): Tensor;
  /** The smallest element, with rank 0; Infinity for none. */
  min(t: AnyTensor): Tensor;
  /** Sums along an axis, which is removed. */
  sumAxis(t: AnyTensor, axis: Int): Tensor;
  /** Means along an axis, which is removed. */
  meanAxis(t: AnyTensor, axis: Int): Tensor;
  /** Maxima along an axis, which is removed. */
  maxAxis(t: AnyTensor, axis: Int): Tensor;
  /** Minima along an axis, which is removed. */
  minAxis(t: AnyTensor, axis: Int): Tensor;
  /** The "i64" indices of the maxima along an axis. Ties go to the lowest index. */
  argmax(t: AnyTensor, axis: Int): Tensor;
  /** The "i64" indices of the minima along an axis. Ties go to the lowest index. */
  argmin(t: AnyTensor, axis: Int): Tensor;
  /** `argmax` that can keep the axis, with an extent of 1. */
  argmaxWith(t: AnyTensor, axis: Int, keepdim: boolean): Tensor;
  /** `argmin` that can keep the axis, with an extent of 1. */
  argminWith(t: AnyTensor, axis: Int, keepdim: boolean): Tensor;
  /** PyTorch's sum(dim, keepdim). No axes means all. */
  sumDims(t: AnyTensor, axes: Dims, keepdim: boolean): Tensor;
  /** PyTorch's mean(dim, keepdim). No axes means all. */
  meanDims(t: AnyTensor, axes: Dims, keepdim: boolean): Tensor;
  /** PyTorch's amax(dim, keepdim). No axes means all. */
  maxDims(t: AnyTensor, axes: Dims, keepdim: boolean): Tensor;
  /** PyTorch's amin(dim, keepdim). No axes means all. */
  minDims(t: AnyTensor, axes: Dims, keepdim: boolean): Tensor;
  /** Divides by the number of terms less `correction`: NumPy's default is 0, and PyTorch's 1. */
  variance(t: AnyTensor, axes: Dims, correction: Int, keepdim: boolean): Tensor;
  /** The vector norm of an order from 1 to Infinity. No axes means all. */
  norm(t: AnyTensor, order: number, axes: Dims, keepdim: boolean): Tensor;
  /** Running totals along an axis. */
  cumsum(t: AnyTensor, axis: Int): Tensor;
  /** Sums down to a shape that broadcasts to t's. */
  reduceTo(t: AnyTensor, shape: Dims): Tensor;
  /** exp(x - max) over its sum along the axis. */
  softmax(t: AnyTensor, axis: Int): Tensor;
  /** The logarithm of `softmax`, without its underflow. */
  logSoftmax(t: AnyTensor, axis: Int): Tensor;
  /** Divides by max(L2 norm, 1e-12) along the axis. */
  normalize(t: AnyTensor, axis: Int): Tensor;
  /** The k largest values along an axis: largest first, NaN last. */
  topK(t: AnyTensor, k: Long, axis: Int): Tensor;
  /** The "i64" indices of `topK`'s values. */
  argTopK(t: AnyTensor, k: Long, axis: Int): Tensor;
  /** Sorts along an axis. Equal values keep their order, and NaN comes last. */
  sort(t: AnyTensor, axis: Int, descending: boolean): Tensor;
  /** The "i64" indices of `sort`'s values. */
  argSort(t: AnyTensor, axis: Int, descending: boolean): Tensor;

  /** Keeps the row-major order. One extent may be -1. */
  reshape(t: Tensor, shape: Dims): Tensor;
  /** Removes axes of extent 1: those listed, or with none listed all of them. */
  squeeze(t: Tensor, axes: Dims): Tensor;
  /** Adds an axis of extent 1, which is `axis` in the result. */
  unsqueeze(t: Tensor, axis: Int): Tensor;
  /** The result's axis i is t's axis order[i]. */
  transpose(t: Tensor, order: Dims): Tensor;
  /** Exchanges two axes. */
  swapAxes(t: Tensor, a: Int, b: Int): Tensor;
  /** Repeats elements as NumPy's broadcasting does. */
  broadcastTo(t: Tensor, shape: Dims): Tensor;
  /** Reverses the order along each of the axes. */
  flip(t: Tensor, axes: Dims): Tensor;
  /** `count` elements from `start`, every `step`-th. Out of range fails. */
  slice(t: Tensor, axis: Int, start: Long, count: Long, step: Long): Tensor;
  /** A tensor like `target`, with `part` written over it from `start` along the axis. */
  setSlice(target: Tensor, axis: Int, start: Long, part: AnyTensor): Tensor;
  /** NumPy's take, with "i64" indices. */
  gather(t: Tensor, indices: AnyTensor, axis: Int): Tensor;
  /** PyTorch's gather. The "i64" indices have t's rank, and the result has their shape. */
  gatherElements(t: Tensor, indices: AnyTensor, axis: Int): Tensor;
  /** PyTorch's scatter. The updates have the shape of the indices, and the last one wins. */
  scatterElements(t: AnyTensor, indices: AnyTensor, updates: AnyTensor, axis: Int): Tensor;
  /** `scatterElements` that adds the updates, in row-major order. */
  scatterAdd(t: AnyTensor, indices: AnyTensor, updates: AnyTensor, axis: Int): Tensor;
  /** NumPy's t[mask], for a mask with the shape of t's first axes. */
  booleanMask(t: Tensor, mask: AnyTensor): Tensor;
  /** An "f32" tensor with a new last axis, which is 1 at each "i64" index and 0 elsewhere. */
  oneHot(indices: AnyTensor, classes: Long): Tensor;
  /** Zeros above a diagonal of the last two axes: 0 is the main one, and 1 that above it. */
  tril(t: AnyTensor, diagonal: Long): Tensor;
  /** Zeros below such a diagonal. */
  triu(t: AnyTensor, diagonal: Long): Tensor;
  /** Adds `value` around the tensor. `before` and `after` hold a count for each axis. */
  pad(t: Tensor, before: Dims, after: Dims, value: number): Tensor;
  /** `pad` that repeats the nearest element. */
  padEdge(t: Tensor, before: Dims, after: Dims): Tensor;

  /** NumPy's matmul, batches included. */
  matmul(a: AnyTensor, b: AnyTensor): Tensor;
  /** PyTorch's linear: `weight` is [out, in]. */
  linear(x: AnyTensor, weight: AnyTensor, bias: AnyTensor | null): Tensor;
  /** Input CL or NCL, weights [O, I / groups, L], bias [O]. */
  conv1d(
    input: AnyTensor,
    weights: AnyTensor,
    bias: AnyTensor | null,
    stride: Int,
    padding: Int,
    dilation: Int,
    groups: Int,
  ): Tensor;
  /** Input CHW or NCHW, weights OIHW, bias [O]. */
  conv2d(
    input: AnyTensor,
    weights: AnyTensor,
    bias: AnyTensor | null,
    stride: Int,
    padding: Int,
    activation?: Activation,
  ): Tensor;
  /** `conv2d`, then `apply`. */
  conv2dCustom(
    input: AnyTensor,
    weights: AnyTensor,
    bias: AnyTensor | null,
    stride: Int,
    padding: Int,
    fn: ScalarFunction,
  ): Tensor;
  /** `conv2d` with every option. Weights are [O, I / groups, H, W]. */
  conv2dWith(
    input: AnyTensor,
    weights: AnyTensor,
    bias: AnyTensor | null,
    options?: ConvOptions,
  ): Tensor;
  /** A transposed convolution. Weights are [I, O / groups, H, W]. */
  convTranspose2d(
    input: AnyTensor,
    weights: AnyTensor,
    bias: AnyTensor | null,
    options?: ConvOptions,
  ): Tensor;
  /** Over the last two axes, with stride `kernel` and no padding. */
  maxPool2d(t: AnyTensor, kernel: Int): Tensor;
  /** Over the last two axes. Padding counts as -Infinity. */
  maxPool2dWith(t: AnyTensor, kernel: Int, stride: Int, padding: Int): Tensor;
  /** Over the last two axes. Padding counts as 0. */
  avgPool2d(t: AnyTensor, kernel: Int, stride: Int, padding: Int): Tensor;
  /** Repeats each element `scale` times along the last two axes. */
  upsampleNearest(t: AnyTensor, scale: Int): Tensor;
  /** Gives the last two axes a new size. */
  resize(t: AnyTensor, height: Long, width: Long, mode: ResizeMode): Tensor;
  /** Over the channels: axis 1 as in PyTorch, but axis 0 of a rank-3 CHW image. */
  batchNorm(
    x: AnyTensor,
    mean: AnyTensor,
    variance: AnyTensor,
    weight: AnyTensor | null,
    bias: AnyTensor | null,
    eps: number,
  ): Tensor;
  /** Over the last axis. */
  layerNorm(x: AnyTensor, weight: AnyTensor | null, bias: AnyTensor | null, eps: number): Tensor;
  /** x / sqrt(mean(x * x) + eps) * weight, over the last axis. */
  rmsNorm(x: AnyTensor, weight: AnyTensor | null, eps: number): Tensor;
  /**
   * Turns pairs of elements along the last axis, by angles of shape [..., pairs]. Pair i is
   * elements i and i + pairs, or if interleaved 2i and 2i + 1. Any further elements stay.
   */
  rotary(x: AnyTensor, cosines: AnyTensor, sines: AnyTensor, interleaved: boolean): Tensor;
  /**
   * softmax(queries * keys' * scale + mask) * values, for [..., heads, length, depth]. Keys and
   * values may have fewer heads. A mask of bools or integers hides the keys where it is 0.
   */
  attention(
    queries: AnyTensor,
    keys: AnyTensor,
    values: AnyTensor,
    mask: AnyTensor | null,
    options?: AttentionOptions,
  ): Tensor;
  /** Draws an "i64" index along the last axis from softmax(logits / temperature); at 0, `argmax`. */
  sample(logits: AnyTensor, temperature: number, options?: SampleOptions): Tensor;
  /**
   * Boxes are [N, 4] as x1 y1 x2 y2. Gives the indices of at most `limit` boxes that score above
   * `minScore`, best first, without those that overlap a better one of their class by over `iou`.
   */
  nonMaxSuppression(
    boxes: AnyTensor,
    scores: AnyTensor,
    classes: AnyTensor | null,
    iou: number,
    minScore: number,
    limit: Long,
  ): Tensor;
}

/** The operations that only move elements, and so keep their type. */
export type Move =
  | "withWorkers"
  | "reshape"
  | "transpose"
  | "swapAxes"
  | "broadcastTo"
  | "flip"
  | "slice"
  | "gather"
  | "gatherElements"
  | "booleanMask"
  | "squeeze"
  | "unsqueeze"
  | "pad"
  | "padEdge"
  | "setSlice";

/** Functions as methods of their first argument. */
export type MethodsOf<Functions, Result> = {
  [Name in keyof Functions]: Functions[Name] extends (self: never, ...rest: infer Rest) => unknown
    ? (...rest: Rest) => Result
    : never;
};

/** Methods as functions of a first argument. */
export type FunctionsOf<Self, Names extends keyof Self> = {
  [Name in keyof Pick<Self, Names>]: Self[Name] extends (...rest: infer Rest) => infer R
    ? (self: Self, ...rest: Rest) => R
    : never;
};
