/* Operators that work element by element. */
#include "formats/onnx/operators/scalar.h"
#include "formats/onnx/step.h"
#include "ops/unary.h"

#include <math.h>

static iso_tensor *mapped(step *s) {
    return iso_map(operand(s, 0), (mapping){.function = (map_function)variant_of(s)});
}

/* For any number of operands, left to right. */
static iso_tensor *combined(step *s) {
    iso_tensor *result = operand(s, 0);
    for (int i = 1; i < s->node->input_count; i++)
        result = s->node->op->binary(result, operand(s, i));
    return result;
}
static iso_tensor *arithmetic(step *s) { return wrapped(s, combined(s)); }
static iso_tensor *mean(step *s) {
    return iso_div_scalar(combined(s), (float)s->node->input_count);
}

static const char *divide_integers(scalar *x, scalar y) {
    if (y.integer == 0) return "integer division by zero";
    x->integer = y.integer == -1 ? (int64_t)(0 - (uint64_t)x->integer) : x->integer / y.integer;
    return NULL;
}

static const char *truncated_remainder(scalar *x, scalar y) {
    if (y.integer == 0) return "integer division by zero";
    x->integer = y.integer == -1 ? 0 : x->integer % y.integer;
    return NULL;
}

static const char *floored_remainder(scalar *x, scalar y) {
    const char *fault = truncated_remainder(x, y);
    if (!fault && x->integer && (x->integer < 0) != (y.integer < 0)) x->integer += y.integer;
    return fault;
}

static const char *real_remainder(scalar *x, scalar y) {
    x->real = fmodf(x->real, y.real);
    return NULL;
}

static const char *raise_integer(scalar *x, scalar y) {
    if (y.integer < 0 && x->integer == 0) return "integer division by zero";
    /* A negative power truncates to 0, unless the base is 1 or -1. */
    uint64_t result = y.integer >= 0 || x->integer == 1 || x->integer == -1;
    uint64_t base = (uint64_t)x->integer;
    for (uint64_t bits = (uint64_t)y.integer; bits; bits >>= 1, base *= base)
        if (bits & 1) result *= base;
    x->integer = (int64_t)result;
    return NULL;
}

static iso_tensor *divide(step *s) {
    if (!has_integers(s)) return iso_div(operand(s, 0), operand(s, 1));
    return wrapped(s, iso_onnx_combine(operand(s, 0), operand(s, 1), divide_integers));
}

iso_tensor *iso_onnx_floored_remainder(iso_tensor *t, int64_t divisor) {
    return iso_onnx_map(t, floored_remainder, (scalar){.integer = divisor});
}

static iso_tensor *modulo(step *s) {
    const bool truncates = has_flag(s, FMOD);
    if (!has_integers(s) && !truncates)
        return iso_step_refuse(s, ISO_BAD_FORMAT, "floats need fmod = 1");
    scalar_function *of_integers = truncates ? truncated_remainder : floored_remainder;
    return iso_onnx_combine(operand(s, 0), operand(s, 1),
                            has_integers(s) ? of_integers : real_remainder);
}

static iso_tensor *power(step *s) {
    if (has_integers(s) && is_integer_type(operand_type(s, 1)))
        return wrapped(s, iso_onnx_combine(operand(s, 0), operand(s, 1), raise_integer));
    return wrapped(s, iso_pow(operand(s, 0), operand(s, 1)));
}

static iso_tensor *negate(step *s) { return wrapped(s, iso_neg(operand(s, 0))); }
static iso_tensor *absolute(step *s) { return wrapped(s, iso_abs(operand(s, 0))); }

static iso_tensor *is_nan(step *s) { return iso_not_equal(operand(s, 0), operand(s, 0)); }
static iso_tensor *logical_not(step *s) { return iso_equal_scalar(operand(s, 0), 0); }
static iso_tensor *reciprocal(step *s) { return iso_div(iso_ones(ISO_DIMS()), operand(s, 0)); }
static iso_tensor *where(step *s) {
    return iso_select(operand(s, 0), operand(s, 1), operand(s, 2));
}

static iso_tensor *sign(step *s) {
    iso_tensor *result =
        iso_sub(iso_greater_scalar(operand(s, 0), 0), iso_less_scalar(operand(s, 0), 0));
    return has_integers(s) ? iso_cast(result, ISO_I64)
                           : iso_select(is_nan(s), operand(s, 0), result);
}

static iso_tensor *cast(step *s) {
    if (!has_output(s, 0)) return operand(s, 0);
    const onnx_type type = s->model->values[s->node->outputs[0]].type;
    return type == operand_type(s, 0) ? operand(s, 0) : iso_onnx_cast(operand(s, 0), type);
}

static bool is_known(const step *s, int index) {
    return !has_operand(s, index) || !is_placeholder(iso_step_peek(s, index));
}

static iso_tensor *clip(step *s) {
    if (!has_integers(s) && is_known(s, 1) && is_known(s, 2)) {
        const float low = iso_step_real(s, 1, -INFINITY), high = iso_step_real(s, 2, INFINITY);
        if (low == 0 && !signbit(low) && high == 6) return iso_relu6(operand(s, 0));
        return iso_clamp(operand(s, 0), low, high);
    }
    iso_tensor *result = operand(s, 0);
    if (has_operand(s, 1)) result = iso_maximum(result, iso_reshape(operand(s, 1), ISO_DIMS()));
    if (has_operand(s, 2)) result = iso_minimum(result, iso_reshape(operand(s, 2), ISO_DIMS()));
    return result;
}

static iso_tensor *relu(step *s) {
    return has_integers(s) ? iso_maximum(operand(s, 0), integer_scalar(0))
                           : iso_relu(operand(s, 0));
}

static iso_tensor *leaky_relu(step *s) {
    return iso_leaky_relu(operand(s, 0), float_attribute(s, ALPHA, 0.01F));
}

static iso_tensor *where_negative(step *s, iso_tensor *replacement) {
    return iso_select(iso_less_scalar(operand(s, 0), 0), replacement, operand(s, 0));
}

static iso_tensor *prelu(step *s) {
    return wrapped(s, where_negative(s, iso_mul(operand(s, 0), operand(s, 1))));
}

static iso_tensor *elu(step *s) {
    iso_tensor *curve = iso_map(operand(s, 0), (mapping){.function = MAP_EXPM1});
    return where_negative(s, iso_mul_scalar(curve, float_attribute(s, ALPHA, 1)));
}

static iso_tensor *gelu(step *s) {
    return has_flag(s, APPROXIMATE) ? iso_gelu_tanh(operand(s, 0)) : iso_gelu(operand(s, 0));
}

static iso_tensor *hard_sigmoid(step *s) {
    const float alpha = float_attribute(s, ALPHA, 0.2F), beta = float_attribute(s, BETA, 0.5F);
    if (alpha == 1.0F / 6 && beta == 0.5F) return iso_hard_sigmoid(operand(s, 0));
    return iso_clamp(iso_add_scalar(iso_mul_scalar(operand(s, 0), alpha), beta), 0, 1);
}

static iso_tensor *mish(step *s) { return iso_mul(operand(s, 0), iso_tanh(mapped(s))); }

const onnx_operator iso_onnx_arithmetic[] = {
    {"Abs", "N>T", .run = absolute},
    {"Add", "NN>T", arithmetic, .binary = iso_add},
    {"And", "BB>B", combined, .binary = iso_mul},
    {"Cast", "A>C", cast, .attributes = {CAST_TO, CAST_SATURATE, CAST_ROUNDING}},
    {"CastLike", "AT>T", cast, .attributes = {CAST_SATURATE, CAST_ROUNDING}},
    {"Ceil", "F>T", mapped, .variant = MAP_CEIL},
    {"Clip", "Nnn>T", clip, .attributes = {CLIP_MIN, CLIP_MAX}},
    {"Cos", "F>T", mapped, .variant = MAP_COS},
    {"Div", "NN>T", .run = divide},
    {"Elu", "F>T", elu, .attributes = {ALPHA}},
    {"Equal", "TT>B", combined, .binary = iso_equal},
    {"Erf", "F>T", mapped, .variant = MAP_ERF},
    {"Exp", "F>T", mapped, .variant = MAP_EXP},
    {"Floor", "F>T", mapped, .variant = MAP_FLOOR},
    {"Gelu", "F>T", gelu, .attributes = {APPROXIMATE}},
    {"Greater", "NN>B", combined, .binary = iso_greater},
    {"GreaterOrEqual", "NN>B", combined, .binary = iso_greater_equal},
    {"HardSigmoid", "F>T", hard_sigmoid, .attributes = {ALPHA, BETA}},
    {"HardSwish", "F>T", mapped, .variant = MAP_HARD_SWISH},
    {"IsNaN", "F>B", .run = is_nan},
    {"LeakyRelu", "F>T", leaky_relu, .attributes = {ALPHA}},
    {"Less", "NN>B", combined, .binary = iso_less},
    {"LessOrEqual", "NN>B", combined, .binary = iso_less_equal},
    {"Log", "F>T", mapped, .variant = MAP_LOG},
    {"Max", "N*>T", combined, .binary = iso_maximum},
    {"Mean", "F*>T", mean, .binary = iso_add},
    {"Min", "N*>T", combined, .binary = iso_minimum},
    {"Mish", "F>T", mish, .variant = MAP_SOFTPLUS},
    {"Mod", "NN>T", modulo, .attributes = {FMOD}},
    {"Mul", "NN>T", arithmetic, .binary = iso_mul},
    {"Neg", "N>T", .run = negate},
    {"Not", "B>B", .run = logical_not},
    {"Or", "BB>B", combined, .binary = iso_maximum},
    {"Pow", "NA>T", .run = power},
    {"PRelu", "NN>T", .run = prelu},
    {"Reciprocal", "F>T", .run = reciprocal},
    {"Relu", "N>T", .run = relu},
    {"Round", "F>T", mapped, .variant = MAP_ROUND},
    {"Sigmoid", "F>T", mapped, .variant = MAP_SIGMOID},
    {"Sign", "N>T", .run = sign},
    {"Sin", "F>T", mapped, .variant = MAP_SIN},
    {"Softplus", "F>T", mapped, .variant = MAP_SOFTPLUS},
    {"Sqrt", "F>T", mapped, .variant = MAP_SQRT},
    {"Sub", "NN>T", arithmetic, .binary = iso_sub},
    {"Sum", "F*>T", combined, .binary = iso_add},
    {"Tanh", "F>T", mapped, .variant = MAP_TANH},
    {"Where", "BTT>T", .run = where},
    {0},
};
