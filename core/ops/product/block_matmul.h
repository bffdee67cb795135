/* The product with block-quantized weights: codes of 2, 4 or 8 bits, with a scale per block. */
#ifndef ISO_OPS_PRODUCT_BLOCK_MATMUL_H
#define ISO_OPS_PRODUCT_BLOCK_MATMUL_H

#include "ops/product/fusion.h"
#include "ops/product/weight_format.h"

/* WEIGHTS are the codes. They and these two operands come from iso_pack. The zero points are codes,
 * floats, or left out. Only a pass supplies QUANTIZED_ROWS, which are then read in INPUT's place.
 */
enum { BLOCK_SCALES = PACKED, BLOCK_ZERO_POINTS, QUANTIZED_ROWS, BLOCK_MATMUL_OPERANDS };

typedef struct block_matmul_params {
    fusion fused;
    int32_t columns;
    weight_format format;
} block_matmul_params;

/* The caller must check that the packed operands fit the params and the input's last axis. */
extern const operation iso_block_matmul_op;

/* Whether a product in this format quantizes its left rows, and multiplies in integers. */
bool iso_quantizes_rows(const weight_format *format, bool has_float_zero_points);
/* Quantizes left rows, for all products of a format. Of that weight_format it reads the bits, the
 * block and the zero point, which must be 0 for products that have an operand of zero points. */
extern const operation iso_quantize_rows_op;

#endif
