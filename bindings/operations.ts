/**
 * The one list of operations. The build derives from it the module's exports and, for each entry, a
 * wrapper around the C function of the same name and parameters. A parameter's type, as it is
 * spelled here, selects its conversion in call.ts.
 */
import type { Tensor } from "./tensor.js";
import type {
  Activation,
  ConvOptions,
  Dims,
  DType,
  ImageOptions,
  IndexedFunction,
  Int,
  Long,
  Picture,
  ResizeMode,
  ScalarFunction,
} from "./types.js";

/** A number counts as an "f32" tensor of rank 0. */
export type Operand = Tensor | number;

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
  /** A [1, 3, height, width] tensor: stretched, cropped or letterboxed, then normalised. */
  fromImage(image: Picture, options?: ImageOptions): Tensor;
}

/** Functions of the engine, and methods of their first argument. Negative axes count from the end. */
export interface Operations {
  /** A cast to "i64" truncates and saturates, and NaN gives 0. */
  cast(t: Tensor, dtype: DType): Tensor;
  /** Sets a limit on threads that results inherit. 0 is no limit. */
  withWorkers(t: Tensor, count: Int): Tensor;

  /** a + b, broadcast as in NumPy. Exact on two "i64" tensors. */
  add(a: Operand, b: Operand): Tensor;
  /** a - b, broadcast as in NumPy. Exact on two "i64" tensors. */
  sub(a: Operand, b: Operand): Tensor;
  /** a * b, broadcast as in NumPy. Exact on two "i64" tensors. */
  mul(a: Operand, b: Operand): Tensor;
  /** a / b as "f32". Division by zero gives an infinity or NaN. */
  div(a: Operand, b: Operand): Tensor;
  /** The larger of each pair. NaN passes through. */
  maximum(a: Operand, b: Operand): Tensor;
  /** The smaller of each pair. NaN passes through. */
  minimum(a: Operand, b: Operand): Tensor;
  /** a to the power of b. */
  pow(a: Operand, b: Operand): Tensor;
  /** t + value. */
  addScalar(t: Tensor, value: number): Tensor;
  /** t - value. */
  subScalar(t: Tensor, value: number): Tensor;
  /** t * value. */
  mulScalar(t: Tensor, value: number): Tensor;
  /** t / value. */
  divScalar(t: Tensor, value: number): Tensor;

  /** 1 where a < b, else 0. */
  less(a: Tensor, b: Tensor): Tensor;
  /** 1 where a <= b, else 0. */
  lessEqual(a: Tensor, b: Tensor): Tensor;
  /** 1 where a > b, else 0. */
  greater(a: Tensor, b: Tensor): Tensor;
  /** 1 where a >= b, else 0. */
  greaterEqual(a: Tensor, b: Tensor): Tensor;
  /** 1 where a equals b, else 0. */
  equal(a: Tensor, b: Tensor): Tensor;
  /** 1 where a differs from b or either is NaN, else 0. */
  notEqual(a: Tensor, b: Tensor): Tensor;
  /** 1 where t < value, else 0. */
  lessScalar(t: Tensor, value: number): Tensor;
  /** 1 where t <= value, else 0. */
  lessEqualScalar(t: Tensor, value: number): Tensor;
  /** 1 where t > value, else 0. */
  greaterScalar(t: Tensor, value: number): Tensor;
  /** 1 where t >= value, else 0. */
  greaterEqualScalar(t: Tensor, value: number): Tensor;
  /** 1 where t equals value, else 0. */
  equalScalar(t: Tensor, value: number): Tensor;
  /** 1 where t differs from value or either is NaN, else 0. */
  notEqualScalar(t: Tensor, value: number): Tensor;
  /** `yes` where the mask is not zero, `no` elsewhere. All three broadcast. */
  select(mask: Tensor, yes: Tensor, no: Tensor): Tensor;
  /** Brings each element between `low` and `high`. NaN passes through. */
  clamp(t: Tensor, low: number, high: number): Tensor;

  /** e to the power of each element. */
  exp(t: Tensor): Tensor;
  /** The natural logarithm. */
  log(t: Tensor): Tensor;
  /** The square root. */
  sqrt(t: Tensor): Tensor;
  /** Each element with the other sign. */
  neg(t: Tensor): Tensor;
  /** The absolute value. */
  abs(t: Tensor): Tensor;
  /** The error function. */
  erf(t: Tensor): Tensor;
  /** The sine, of radians. */
  sin(t: Tensor): Tensor;
  /** The cosine, of radians. */
  cos(t: Tensor): Tensor;

  /** max(x, 0). */
  relu(t: Tensor): Tensor;
  /** min(max(x, 0), 6). */
  relu6(t: Tensor): Tensor;
  /** x above zero, and slope * x below. */
  leakyRelu(t: Tensor, slope: number): Tensor;
  /** 1 / (1 + exp(-x)). */
  sigmoid(t: Tensor): Tensor;
  /** x * sigmoid(x). */
  silu(t: Tensor): Tensor;
  /** The hyperbolic tangent. */
  tanh(t: Tensor): Tensor;
  /** relu6(x + 3) / 6. */
  hardSigmoid(t: Tensor): Tensor;
  /** x * hardSigmoid(x). */
  hardSwish(t: Tensor): Tensor;
  /** GELU in its exact form, with erf. */
  gelu(t: Tensor): Tensor;
  /** GELU approximated with tanh. */
  geluTanh(t: Tensor): Tensor;
  /** Applies an activation that is given as a value. */
  activate(t: Tensor, activation: Activation): Tensor;
  /** Applies the caller's own function. What it throws is thrown from here. */
  apply(t: Tensor, fn: ScalarFunction): Tensor;
  /** `apply` with a function of the row-major index and the value. */
  applyIndexed(t: Tensor, fn: IndexedFunction): Tensor;

  /** The sum of all elements, with rank 0. */
  sum(t: Tensor): Tensor;
  /** The mean of all elements, with rank 0; NaN for none. */
  mean(t: Tensor): Tensor;
  /** The largest element, with rank 0; -Infinity for none. */
  max(t: Tensor): Tensor;
  /** The smallest element, with rank 0; Infinity for none. */
  min(t: Tensor): Tensor;
  /** Sums along an axis, which is removed. */
  sumAxis(t: Tensor, axis: Int): Tensor;
  /** Means along an axis, which is removed. */
  meanAxis(t: Tensor, axis: Int): Tensor;
  /** Maxima along an axis, which is removed. */
  maxAxis(t: Tensor, axis: Int): Tensor;
  /** Minima along an axis, which is removed. */
  minAxis(t: Tensor, axis: Int): Tensor;
  /** The "i64" indices of the maxima along an axis. Ties go to the lowest index. */
  argmax(t: Tensor, axis: Int): Tensor;
  /** PyTorch's sum(dim, keepdim). No axes means all. */
  sumDims(t: Tensor, axes: Dims, keepdim: boolean): Tensor;
  /** Sums down to a shape that broadcasts to t's. */
  reduceTo(t: Tensor, shape: Dims): Tensor;
  /** exp(x - max) over its sum along the axis. */
  softmax(t: Tensor, axis: Int): Tensor;
  /** The logarithm of `softmax`, without its underflow. */
  logSoftmax(t: Tensor, axis: Int): Tensor;
  /** Divides by max(L2 norm, 1e-12) along the axis. */
  normalize(t: Tensor, axis: Int): Tensor;
  /** The k largest values along an axis: largest first, NaN last. */
  topK(t: Tensor, k: Long, axis: Int): Tensor;
  /** The "i64" indices of `topK`'s values. */
  argTopK(t: Tensor, k: Long, axis: Int): Tensor;

  /** Keeps the row-major order. One extent may be -1. */
  reshape(t: Tensor, shape: Dims): Tensor;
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
  setSlice(target: Tensor, axis: Int, start: Long, part: Tensor): Tensor;
  /** NumPy's take, with "i64" indices. */
  gather(t: Tensor, indices: Tensor, axis: Int): Tensor;
  /** Adds `value` around the tensor. `before` and `after` hold a count for each axis. */
  pad(t: Tensor, before: Dims, after: Dims, value: number): Tensor;
  /** `pad` that repeats the nearest element. */
  padEdge(t: Tensor, before: Dims, after: Dims): Tensor;

  /** NumPy's matmul, batches included. */
  matmul(a: Tensor, b: Tensor): Tensor;
  /** PyTorch's linear: `weight` is [out, in]. */
  linear(x: Tensor, weight: Tensor, bias: Tensor | null): Tensor;
  /** Input CHW or NCHW, weights OIHW, bias [O]. */
  conv2d(
    input: Tensor,
    weights: Tensor,
    bias: Tensor | null,
    stride: Int,
    padding: Int,
    activation?: Activation,
  ): Tensor;
  /** `conv2d`, then `apply`. */
  conv2dCustom(
    input: Tensor,
    weights: Tensor,
    bias: Tensor | null,
    stride: Int,
    padding: Int,
    fn: ScalarFunction,
  ): Tensor;
  /** `conv2d` with every option. Weights are [O, I / groups, H, W]. */
  conv2dWith(input: Tensor, weights: Tensor, bias: Tensor | null, options?: ConvOptions): Tensor;
  /** A transposed convolution. Weights are [I, O / groups, H, W]. */
  convTranspose2d(
    input: Tensor,
    weights: Tensor,
    bias: Tensor | null,
    options?: ConvOptions,
  ): Tensor;
  /** Over the last two axes, with stride `kernel` and no padding. */
  maxPool2d(t: Tensor, kernel: Int): Tensor;
  /** Over the last two axes. Padding counts as -Infinity. */
  maxPool2dWith(t: Tensor, kernel: Int, stride: Int, padding: Int): Tensor;
  /** Over the last two axes. Padding counts as 0. */
  avgPool2d(t: Tensor, kernel: Int, stride: Int, padding: Int): Tensor;
  /** Repeats each element `scale` times along the last two axes. */
  upsampleNearest(t: Tensor, scale: Int): Tensor;
  /** Gives the last two axes a new size. */
  resize(t: Tensor, height: Long, width: Long, mode: ResizeMode): Tensor;
  /** Over the channels: axis 1 as in PyTorch, but axis 0 of a rank-3 CHW image. */
  batchNorm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | null,
    bias: Tensor | null,
    eps: number,
  ): Tensor;
  /** Over the last axis. */
  layerNorm(x: Tensor, weight: Tensor | null, bias: Tensor | null, eps: number): Tensor;
  /**
   * Boxes are [N, 4] as x1 y1 x2 y2. Gives the indices of at most `limit` boxes that score above
   * `minScore`, best first, without those that overlap a better one of their class by over `iou`.
   */
  nonMaxSuppression(
    boxes: Tensor,
    scores: Tensor,
    classes: Tensor | null,
    iou: number,
    minScore: number,
    limit: Long,
  ): Tensor;
}

/** Functions as methods of their first argument. */
export type MethodsOf<Functions> = {
  [Name in keyof Functions]: Functions[Name] extends (self: never, ...rest: infer Rest) => infer R
    ? (...rest: Rest) => R
    : never;
};

/** Methods as functions of a first argument. */
export type FunctionsOf<Self, Names extends keyof Self> = {
  [Name in keyof Pick<Self, Names>]: Self[Name] extends (...rest: infer Rest) => infer R
    ? (self: Self, ...rest: Rest) => R
    : never;
};
