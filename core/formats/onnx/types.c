#include "formats/onnx/types.h"

#include "formats/onnx/operators/scalar.h"

#include <isotensor/arithmetic.h>
#include <math.h>

static const type_info types[] = {
    {.name = "undefined"},
    {"float32", {STORED_FLOAT, 4, false}, TENSOR_FLOATS},
    {"uint8", {STORED_UNSIGNED, 1, false}, TENSOR_INT32S},
    {"int8", {STORED_SIGNED, 1, false}, TENSOR_INT32S},
    {"uint16", {STORED_UNSIGNED, 2, false}, TENSOR_INT32S},
    {"int16", {STORED_SIGNED, 2, false}, TENSOR_INT32S},
    {"int32", {STORED_SIGNED, 4, false}, TENSOR_INT32S},
    {"int64", {STORED_SIGNED, 8, false}, TENSOR_INT64S},
    {.name = "string"},
    {"bool", {STORED_BOOL, 1, false}, TENSOR_INT32S},
    {"float16", {STORED_FLOAT, 2, false}, TENSOR_INT32S},
    {"float64", {STORED_FLOAT, 8, false}, TENSOR_DOUBLES},
    {"uint32", {STORED_UNSIGNED, 4, false}, TENSOR_UINT64S},
    {"uint64", {STORED_UNSIGNED, 8, false}, TENSOR_UINT64S},
    {.name = "complex64"},
    {.name = "complex128"},
    {"bfloat16", {STORED_BFLOAT, 2, false}, TENSOR_INT32S},
    {.name = "float8e4m3fn"},
    {.name = "float8e4m3fnuz"},
    {.name = "float8e5m2"},
    {.name = "float8e5m2fnuz"},
    {.name = "uint4"},
    {.name = "int4"},
    {.name = "float4e2m1"},
    {.name = "float8e8m0"},
    {.name = "uint2"},
    {.name = "int2"},
};

iso_problem *iso_onnx_check_type(uint64_t type) {
    if (type >= COUNT_OF(types))
        return iso_problem_new(ISO_UNSUPPORTED, "unsupported type number %lld", (long long)type);
    if (types[type].stored.size) return NULL;
    return iso_problem_new(ISO_UNSUPPORTED, "unsupported type %s", types[type].name);
}

const type_info *iso_onnx_type(onnx_type type) { return &types[type]; }

/* To the nearest multiple of the narrow format's last place, ties to even. */
static float round_float(float x, int digits, int least_exponent, float largest) {
    if (!isfinite(x)) return x;
    int exponent = 0;
    (void)frexpf(x, &exponent);
    const int place = (int)larger(exponent, least_exponent) - digits;
    const float rounded = ldexpf(rintf(ldexpf(x, -place)), place);
    return fabsf(rounded) > largest ? copysignf(INFINITY, x) : rounded;
}

static const char *narrow(scalar *x, scalar type) {
    const element_type stored = types[type.integer].stored;
    if (type.integer == ONNX_FLOAT16) {
        x->real = round_float(x->real, 11, -13, 65504);
    } else if (type.integer == ONNX_BFLOAT16) {
        x->real = round_float(x->real, 8, -125, 0x1.FEp127F);
    } else if (stored.size < 8) {
        const int64_t range = INT64_C(1) << 8 * stored.size;
        x->integer &= range - 1;
        if (stored.kind == STORED_SIGNED && x->integer >= range / 2) x->integer -= range;
    } else if (x->integer < 0) {
        return "a uint64 does not fit in an i64";
    }
    return NULL;
}

iso_tensor *iso_onnx_cast(iso_tensor *t, onnx_type type) {
    if (type == ONNX_BOOL) return iso_not_equal_scalar(t, 0);
    if (iso_dtype_of(t) != inner_dtype(type)) t = iso_cast(t, inner_dtype(type));
    if (type == ONNX_FLOAT || type == ONNX_DOUBLE || type == ONNX_INT64) return t;
    return iso_onnx_map(t, narrow, (scalar){.integer = type});
}
