/* What torch.save writes: a zip archive of one folder, with a pickle that describes the tensors,
 * and a file of elements for each storage that they view. */
#ifndef ISO_FORMATS_PYTORCH_H
#define ISO_FORMATS_PYTORCH_H

#include "formats/pickle.h"
#include "formats/zip.h"

bool iso_is_pytorch(const zip_archive *zip);
/* Adds to `w`. It reorders the archive's members. */
iso_problem *iso_read_pytorch(zip_archive *zip, bool keeps_types, iso_weights *w);

/* A call of one of PyTorch's functions that rebuild a tensor. */
typedef struct rebuilding {
    const pickled *function, *arguments;
} rebuilding;

typedef iso_problem *tensor_visitor(void *context, const char *name, rebuilding tensor);

/* Visits each tensor under each of its names, in order, until there is a problem. */
iso_problem *iso_visit_pickled_tensors(const pickle *p, tensor_visitor *visit, void *context);

#endif
