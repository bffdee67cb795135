/* Packing weights that stay narrow: 16-bit floats, and codes with their scales and zero points. */
#ifndef ISO_OPS_PRODUCT_PACK_NARROW_H
#define ISO_OPS_PRODUCT_PACK_NARROW_H

#include "ops/operation.h"
#include "ops/product/product.h"

typedef struct narrow_packing {
    uint8_t fills_panels; /* as codes and their factors must, instead of just whole vectors */
    uint8_t flips;        /* these bits of each byte, which makes signed codes unsigned */
    /* A byte holds 4-bit codes of two columns, and not of two rows. */
    uint8_t pairs_columns;
} narrow_packing;

/* Its operand has any strides and is [matrices..., outer, inner, columns], where outer and inner
 * count the rows together. Floats keep their type, and bytes are gathered into words. */
extern const operation iso_pack_narrow_op;

/* Uses up [matrices..., rows, columns], and gives them packed. */
iso_tensor *iso_pack_narrow(iso_tensor *matrices, narrow_packing packing);

/* The first matrix in such a result, or an empty one for NULL. `bits` is the size of a code. */
packed_matrix iso_packed_matrix(const iso_tensor *packed, int bits);

/* For the PACKED operand of a product or convolution, which may hold 16-bit floats. */
static inline bool is_narrow(const iso_tensor *packed) {
    return packed && packed->dtype != ISO_F32;
}
/* That operand, from its `skipped`th element on. The result may point at `narrow`. */
right_matrix iso_packed_right(const iso_tensor *packed, ptrdiff_t skipped, narrow_matrix *narrow);

#endif
