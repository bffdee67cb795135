#include "train/state.h"

#include "formats/archive.h"
#include "formats/paths.h"
#include "formats/replace.h"
#include "model/store.h"

#include <isotensor.h>
#include <stdio.h>
#include <string.h>

enum { FORMAT_VERSION = 1 };
static const char VERSION_NAME[] = "isotensor_trainer_version", RUN_NAME[] = "run";
/* The doubles' bits, as integers: a loader would round an f64 tensor to f32. */
static const char SETTINGS_NAME[] = "settings";
/* The elements of the tensor "run". Append-only. */
enum { STEPS, SEED, IS_FUSED, OPTIMIZER, NESTEROV, RUN_FIELDS };

/* These go before a weight's name. Only a weight that trains has a count of updates. */
static const char WEIGHTS[] = "weights/", UPDATES[] = "updates/";
static const char *const MOMENTS[MOST_MOMENTS] = {"first_moments/", "second_moments/"};

/* For the caller to free; NULL when memory is short. */
static char *joined(const char *prefix, const char *name) {
    const size_t size = strlen(prefix) + strlen(name) + 1;
    char *text = malloc(size);
    if (text) (void)snprintf(text, size, "%s%s", prefix, name);
    return text;
}

static void put_part(iso_weights *state, const char *prefix, const char *name, iso_tensor *t) {
    char *whole = joined(prefix, name);
    iso_put(state, whole ? whole : prefix,
            whole ? t : iso_abandon(ISO_TENSORS(t), iso_out_of_memory("state")));
    free(whole);
}

iso_weights *iso_trainer_state(const iso_trainer *trainer) {
    if (iso_check_trainer(trainer))
        return iso_failed_weights(iso_problem_copy(iso_check_trainer(trainer)));
    const optimizer *o = &trainer->optimizer;
    const lesson *l = &trainer->lesson;
    const int64_t run[RUN_FIELDS] = {trainer->steps, (int64_t)l->seed, trainer->is_fused, o->kind,
                                     o->nesterov};
    int64_t settings[SETTING_COUNT];
    memcpy(settings, o->settings, sizeof settings);
    iso_weights *state = iso_new_weights();
    iso_put(state, VERSION_NAME, iso_from_list_i64(ISO_DIMS(), &(int64_t){FORMAT_VERSION}, 1));
    iso_put(state, RUN_NAME, iso_from_list_i64(ISO_DIMS(RUN_FIELDS), run, RUN_FIELDS));
    iso_put(state, SETTINGS_NAME,
            iso_from_list_i64(ISO_DIMS(SETTING_COUNT), settings, SETTING_COUNT));
    for (size_t i = 0; i < l->weight_count; i++) {
        const char *name = l->inputs[i].name;
        const history *h = &o->histories[i];
        put_part(state, WEIGHTS, name, iso_copy(l->inputs[i].value));
        if (!l->inputs[i].wants_gradient) continue;
        put_part(state, UPDATES, name, iso_from_list_i64(ISO_DIMS(), &h->updates, 1));
        for (int m = 0; h->updates && m < MOST_MOMENTS && h->moments[m]; m++)
            put_part(state, MOMENTS[m], name, iso_copy(h->moments[m]));
    }
    return state;
}

iso_problem *iso_save_trainer(const char *path, const iso_trainer *trainer) {
    iso_weights *state = iso_trainer_state(trainer);
    iso_problem *problem = iso_problem_copy(iso_check_weights(state));
    if (!problem) problem = iso_check_savable(state);
    if (!problem) problem = iso_save(path, iso_write_safetensors, state);
    iso_weights_free(state);
    return iso_file_problem(problem, "save_trainer", path);
}

iso_problem *iso_start_trainer(iso_trainer *trainer, const iso_weights *w,
                               const iso_trainer_options *o) {
    iso_problem *problem = iso_lesson_set_weights(&trainer->lesson, w, o->weights, o->weight_count);
    if (problem) return problem;
    trainer->optimizer.histories = calloc(trainer->lesson.weight_count + 1, sizeof(history));
    return trainer->optimizer.histories ? NULL : iso_out_of_memory("training");
}

static iso_problem *damaged(const char *prefix, const char *name) {
    return iso_problem_new(ISO_BAD_FORMAT,
                           "this is no whole trainer's state: \"%s%s\" is missing or wrong", prefix,
                           name);
}

static iso_problem *read_integers(const iso_weights *state, const char *name, int64_t *values,
                                  size_t count) {
    const iso_tensor *t = iso_find_weight(state, name);
    if (!t || t->dtype != ISO_I64 || iso_count(t) != (int64_t)count) return damaged("", name);
    return iso_to_list_i64(t, values, count);
}

/* What the caller left at zero comes from the state. */
static iso_problem *resume_run(iso_trainer *trainer, const iso_weights *state,
                               bool any_arithmetic) {
    int64_t version = 0, run[RUN_FIELDS] = {0}, settings[SETTING_COUNT] = {0};
    iso_problem *problem = read_integers(state, VERSION_NAME, &version, 1);
    if (!problem && version != FORMAT_VERSION)
        problem = iso_problem_new(ISO_UNSUPPORTED,
                                  "the state has format version %lld, and this release reads %d",
                                  (long long)version, FORMAT_VERSION);
    if (!problem) problem = read_integers(state, RUN_NAME, run, RUN_FIELDS);
    if (!problem) problem = read_integers(state, SETTINGS_NAME, settings, SETTING_COUNT);
    if (problem) return problem;
    if (run[STEPS] < 0 || run[STEPS] > INT64_MAX / 2 || run[OPTIMIZER] < ISO_SGD ||
        run[OPTIMIZER] > ISO_ADAMW)
        return damaged("", RUN_NAME);
    optimizer *o = &trainer->optimizer;
    if (o->kind && o->kind != run[OPTIMIZER])
        return iso_problem_new(ISO_INVALID_ARGUMENT, "the state is another optimizer's");
    if (!any_arithmetic && (run[IS_FUSED] != 0) != trainer->is_fused)
        return iso_problem_new(ISO_INVALID_ARGUMENT,
                               "the state was saved in %s arithmetic: choose that to get the same "
                               "bits, or allow any arithmetic in the options",
                               run[IS_FUSED] ? "fused" : "unfused");
    trainer->steps = run[STEPS];
    if (!trainer->lesson.seed) trainer->lesson.seed = (uint64_t)run[SEED];
    o->kind = (iso_optimizer)run[OPTIMIZER];
    o->nesterov |= run[NESTEROV] != 0;
    for (int i = 0; i < SETTING_COUNT; i++)
        if (o->settings[i] == 0) memcpy(&o->settings[i], &settings[i], sizeof(double));
    return NULL;
}

static iso_problem *compare_weights(const iso_weights *saved, const iso_weights *w) {
    const char *name;
    const iso_tensor *t;
    for (size_t cursor = 0; iso_next_weight(w, &cursor, &name, &t);) {
        const iso_tensor *twin = iso_find_weight(saved, name);
        if (!twin) return iso_problem_new(ISO_MISSING_NAME, "the state has no weight \"%s\"", name);
        if (!iso_same_dims(&t->shape, &twin->shape))
            return iso_problem_new(ISO_SHAPE_MISMATCH, "\"%s\" has shape %s, but %s in the state",
                                   name, iso_dims_text(t->shape).text,
                                   iso_dims_text(twin->shape).text);
    }
    for (size_t cursor = 0; iso_next_weight(saved, &cursor, &name, &t);)
        if (!iso_find_weight(w, name))
            return iso_problem_new(ISO_MISSING_NAME, "only the state has a weight \"%s\"", name);
    return NULL;
}

/* Lends a tensor of the state, or NULL. */
static iso_problem *find_part(const iso_weights *state, const char *prefix, const char *name,
                              const iso_tensor **part) {
    char *whole = joined(prefix, name);
    if (!whole) return iso_out_of_memory("state");
    *part = iso_find_weight(state, whole);
    free(whole);
    return NULL;
}

static iso_problem *resume_history(const iso_weights *state, lesson_input *weight, history *h,
                                   bool is_chosen_anew, bool needs_moments) {
    const iso_tensor *part = NULL;
    iso_problem *problem = find_part(state, UPDATES, weight->name, &part);
    if (!is_chosen_anew) weight->wants_gradient &= part != NULL;
    if (problem || !part) return problem;
    if (part->dtype != ISO_I64 || iso_count(part) != 1) return damaged(UPDATES, weight->name);
    problem = iso_item_i64(part, &h->updates);
    if (!problem && (h->updates < 0 || h->updates > INT64_MAX / 2))
        return damaged(UPDATES, weight->name);
    for (int m = 0; !problem && h->updates && m < MOST_MOMENTS; m++) {
        problem = find_part(state, MOMENTS[m], weight->name, &part);
        if (problem || (!part && !needs_moments)) break;
        if (!part || part->dtype != ISO_F32 || !iso_same_dims(&part->shape, &weight->value->shape))
            return damaged(MOMENTS[m], weight->name);
        h->moments[m] = iso_copy(part);
        problem = iso_check_values("state", h->moments[m]);
    }
    return problem;
}

iso_problem *iso_resume_trainer(iso_trainer *trainer, const iso_weights *state,
                                const iso_weights *w, const iso_trainer_options *o) {
    iso_problem *problem = iso_problem_copy(iso_check_weights(state));
    if (!problem && w) problem = iso_problem_copy(iso_check_weights(w));
    if (!problem) problem = resume_run(trainer, state, o->any_arithmetic);
    if (problem) return problem;

    iso_weights *saved = iso_new_weights();
    const char *name;
    const iso_tensor *t;
    for (size_t cursor = 0; iso_next_weight(state, &cursor, &name, &t);)
        if (strncmp(name, WEIGHTS, strlen(WEIGHTS)) == 0)
            iso_put(saved, name + strlen(WEIGHTS), iso_copy(t));
    problem = iso_start_trainer(trainer, saved, o);
    if (!problem && w) problem = compare_weights(saved, w);
    iso_weights_free(saved);
    for (size_t i = 0; !problem && i < trainer->lesson.weight_count; i++)
        problem =
            resume_history(state, &trainer->lesson.inputs[i], &trainer->optimizer.histories[i],
                           o->weights, trainer->optimizer.kind != ISO_SGD);
    return problem;
}
