/* A checkpoint's tensors, as views of its storages. Each storage is read once, on demand. */
#include "formats/pytorch.h"

#include "formats/archive.h"
#include "formats/elements.h"
#include "formats/file_limits.h"
#include "runtime/integers.h"
#include "tensor/layout.h"
#include "tensor/tensor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_KEY = 100 };

typedef struct storage {
    iso_tensor *values; /* NULL until it is read */
    iso_dtype stored;
} storage;

typedef struct checkpoint {
    const zip_archive *zip;
    storage *storages; /* by member */
    bool keeps_types, is_big_endian;
    budget unpacked, viewed;
    iso_weights *w;
} checkpoint;

static const char *within_folder(const void *member) {
    const char *slash = strchr(((const zip_member *)member)->name, '/');
    return slash ? slash + 1 : "";
}

bool iso_is_pytorch(const zip_archive *zip) {
    for (size_t i = 0; i < zip->count; i++)
        if (strcmp(within_folder(&zip->members[i]), "data.pkl") == 0) return true;
    return false;
}

static int compare_name(const void *name, const void *member) {
    return strcmp(name, within_folder(member));
}

static int compare_members(const void *a, const void *b) {
    return compare_name(within_folder(a), b);
}

static const zip_member *find_member(const zip_archive *zip, const char *name) {
    return bsearch(name, zip->members, zip->count, sizeof(zip_member), compare_name);
}

/* Into a new allocation with a NUL after the bytes. Free it, whether or not this fails. */
static iso_problem *read_member(const zip_archive *zip, const zip_member *m, char **bytes) {
    zip_stream s;
    iso_problem *problem = iso_open_member(zip, m, &s);
    if (!problem) problem = check_file_limit("its size", (uint64_t)m->size, MAX_INDEX_BYTES);
    if (!problem) {
        *bytes = calloc((size_t)m->size + 1, 1);
        problem =
            *bytes ? iso_pull(&s.contents, *bytes, (size_t)m->size) : iso_out_of_memory("reading");
    }
    iso_close_member(&s);
    return iso_problem_within(problem, "%s", within_folder(m));
}

static iso_tensor *damaged(const char *what) {
    return iso_failed(iso_problem_new(ISO_BAD_FORMAT, "damaged: %s", what));
}

static iso_tensor *unsupported(const char *what, const pickled *name) {
    return iso_failed(iso_problem_new(ISO_UNSUPPORTED, "unsupported %s %.*s", what,
                                      (int)smaller((ptrdiff_t)name->size, LONGEST_KEY),
                                      name->text));
}

/* The newer types have no class of storage, and go by their dtype's name. */
static const element_type *type_named(const pickled *name) {
    static const struct {
        char name[16];
        uint8_t dtype;
    } classes[] = {{"FloatStorage", ISO_F32},     {"LongStorage", ISO_I64},
                   {"DoubleStorage", ISO_F64},    {"HalfStorage", ISO_F16},
                   {"BFloat16Storage", ISO_BF16}, {"BoolStorage", ISO_BOOL},
                   {"CharStorage", ISO_I8},       {"ByteStorage", ISO_U8},
                   {"ShortStorage", ISO_I16},     {"IntStorage", ISO_I32}};
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (iso_pickled_is(name, classes[i].name)) return type_of(classes[i].dtype);
    EACH_TYPE(type) {
        if (iso_pickled_is(name, type->long_name)) return type;
    }
    return NULL;
}

static iso_tensor *read_storage(checkpoint *c, const zip_member *m, const element_type *type) {
    const iso_dtype dtype = c->keeps_types ? type->dtype : type->loaded;
    const int64_t count = m->size / type->size;
    zip_stream s;
    iso_problem *problem = iso_open_member(c->zip, m, &s);
    if (!problem) problem = spend(&c->unpacked, count * dtype_size(dtype));
    iso_tensor *t = problem
                        ? iso_failed(problem)
                        : iso_read_tensor(&s.contents, (stored_type){type->dtype, c->is_big_endian},
                                          ISO_DIMS(count), dtype);
    iso_close_member(&s);
    return t;
}

static bool has_kind(const pickled *v, pickled_kind kind) { return v && v->kind == kind; }

/* `reference` holds ("storage", class, key, device, length). If `dtype` is set, it gives the
 * element type in place of the class. */
static iso_tensor *storage_of(checkpoint *c, const pickled *reference, const pickled *dtype) {
    enum { CLASS = 1, KEY, FIELDS };
    pickled *id[FIELDS];
    iso_pickled_items(reference && reference->first ? reference->first->value : NULL, id, FIELDS);
    if (!dtype) dtype = id[CLASS];
    if (!has_kind(dtype, PICKLED_NAME) || !has_kind(id[KEY], PICKLED_TEXT) ||
        id[KEY]->size > LONGEST_KEY)
        return damaged("it names no storage");
    const element_type *type = type_named(dtype);
    if (!type) return unsupported("element type", dtype);

    char name[sizeof "data/" + LONGEST_KEY];
    (void)snprintf(name, sizeof name, "data/%.*s", (int)id[KEY]->size, id[KEY]->text);
    const zip_member *m = find_member(c->zip, name);
    if (!m) return damaged("its storage is missing");
    storage *s = &c->storages[m - c->zip->members];
    if (!s->values) *s = (storage){read_storage(c, m, type), type->dtype};
    return s->stored == type->dtype ? iso_copy(s->values) : damaged("its storage has two types");
}

/* False unless it lists integers that are not negative. A list that is too long gets a rank that is
 * refused later. */
static bool read_dims(const pickled *list, iso_dims *dims) {
    pickled *items[ISO_MAX_RANK + 1];
    dims->rank = iso_pickled_items(list, items, ISO_MAX_RANK + 1);
    for (int i = 0; i < dims->rank && i < ISO_MAX_RANK; i++) {
        if (!has_kind(items[i], PICKLED_INTEGER) || items[i]->integer < 0) return false;
        dims->at[i] = items[i]->integer;
    }
    return has_kind(list, PICKLED_COLLECTION);
}

static iso_tensor *view_of(const iso_tensor *values, int64_t offset, const iso_dims *shape,
                           const iso_dims *strides) {
    iso_problem *problem = iso_check_shape("reading", *shape, values->dtype);
    if (problem) return iso_failed(problem);
    if (!shape_count(shape)) return iso_new_tensor("reading", *shape, values->dtype);
    iso_tensor view = *values;
    view.shape = *shape;
    iso_set_layout(&view, ROW_MAJOR);
    int64_t room = offset < 0 ? -1 : values->shape.at[0] - 1 - offset;
    for (int axis = 0; axis < shape->rank && room >= 0; axis++) {
        const int64_t steps = shape->at[axis] - 1;
        if (!steps) continue;
        room = strides->at[axis] > room / steps ? -1 : room - steps * strides->at[axis];
        view.strides[axis] = (ptrdiff_t)strides->at[axis];
    }
    if (room < 0) return damaged("it reaches outside its storage");
    view.data = element_at(values, (ptrdiff_t)offset);
    return iso_new_handle(&view);
}

static iso_tensor *rebuild(checkpoint *c, rebuilding tensor) {
    /* Version 3 has a dtype before the flags. */
    enum { STORAGE, OFFSET, SHAPE, STRIDES, REQUIRES_GRAD, HOOKS, FLAGS, MOST_ARGUMENTS = 8 };
    const bool has_dtype = iso_pickled_is(tensor.function, "_rebuild_tensor_v3");
    if (!has_dtype && !iso_pickled_is(tensor.function, "_rebuild_tensor_v2"))
        return unsupported("kind of tensor, from", tensor.function);
    pickled *in[MOST_ARGUMENTS];
    iso_pickled_items(tensor.arguments, in, MOST_ARGUMENTS);
    iso_dims shape = {0}, strides = {0};
    if (!has_kind(in[OFFSET], PICKLED_INTEGER) || !read_dims(in[SHAPE], &shape) ||
        !read_dims(in[STRIDES], &strides) || shape.rank != strides.rank)
        return damaged("its offset, shape or strides cannot be read");
    /* PyTorch may put off negating a tensor, and then saves a flag with the old values. */
    const pickled *flags = in[FLAGS + has_dtype];
    if (flags && flags->first && iso_pickled_is(flags->first->value, "neg"))
        return unsupported("flag", flags->first->value);

    iso_tensor *values = storage_of(c, in[STORAGE], has_dtype ? in[FLAGS] : NULL);
    if (iso_check(values)) return values;
    iso_tensor *t = view_of(values, in[OFFSET]->integer, &shape, &strides);
    iso_free(values);
    return t;
}

static iso_problem *add_tensor(void *context, const char *name, rebuilding tensor) {
    checkpoint *c = context;
    iso_tensor *t = rebuild(c, tensor);
    /* A view takes no memory, but whoever saves or uses it pays for each element. */
    iso_problem *problem = iso_check(t) ? NULL : spend(&c->viewed, byte_count(t));
    if (!problem) return iso_add_loaded(c->w, name, t, name);
    iso_free(t);
    return problem;
}

iso_problem *iso_read_pytorch(zip_archive *zip, bool keeps_types, iso_weights *w) {
    qsort(zip->members, zip->count, sizeof(zip_member), compare_members);
    if (find_member(zip, "constants.pkl"))
        return iso_problem_new(ISO_UNSUPPORTED,
                               "it is a TorchScript archive; convert it in Python with "
                               "torch.save(torch.jit.load(old).state_dict(), new)");
    const budget allowed = budget_for(zip->source->size);
    checkpoint c = {zip, calloc(zip->count, sizeof(storage)), keeps_types, false, allowed, allowed,
                    w};
    if (!c.storages) return iso_out_of_memory("reading");
    const zip_member *order = find_member(zip, "byteorder"), *index = find_member(zip, "data.pkl");
    c.is_big_endian = order && order->size == sizeof "big" - 1;
    /* After set_crc32_options(False), PyTorch writes 0 for each. */
    zip->lacks_checksums = index->crc == 0;

    char *bytes = NULL;
    pickle p = {0};
    iso_problem *problem = read_member(zip, index, &bytes);
    if (!problem) problem = iso_open_pickle(bytes, (size_t)index->size, &p);
    if (!problem) problem = iso_visit_pickled_tensors(&p, add_tensor, &c);
    for (size_t i = 0; i < zip->count; i++) iso_free(c.storages[i].values);
    free(c.storages);
    iso_close_pickle(&p);
    free(bytes);
    return problem;
}
