#include "train/optimizer.h"

#include "kernel_set.h"
#include "kernels/training.h"
#include "ops/copy.h"
#include "platform.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { NORM_BLOCK = 1024, UPDATE_MULTIPLE = 16, UPDATE_COST = 4 };

iso_problem *iso_check_setting(int setting, double value) {
    static const char *const names[SETTING_COUNT] = {
        "the learning rate",  "the weight decay", "the momentum", "beta1", "beta2", "eps",
        "the norm to clip to"};
    const bool is_beta = setting == BETA1 || setting == BETA2;
    if (value >= 0 && (is_beta ? value < 1 : value <= FLT_MAX)) return NULL;
    return iso_problem_new(ISO_INVALID_ARGUMENT, "%s must be 0 or more, and %s", names[setting],
                           is_beta ? "below 1" : "finite");
}

static bool is_set(const optimizer *o, int setting) { return o->settings[setting] > ISO_ZERO; }

iso_problem *iso_complete_settings(optimizer *o) {
    if (!o->kind) o->kind = ISO_ADAM;
    if (o->kind < ISO_SGD || o->kind > ISO_ADAMW)
        return iso_problem_new(ISO_INVALID_ARGUMENT, "there is no optimizer %d", (int)o->kind);
    const bool is_sgd = o->kind == ISO_SGD;
    if (is_sgd ? is_set(o, BETA1) || is_set(o, BETA2) || is_set(o, EPS) : is_set(o, MOMENTUM))
        return iso_problem_new(ISO_INVALID_ARGUMENT,
                               "only SGD has momentum, and only Adam and AdamW have betas and eps");
    if (o->nesterov && !is_set(o, MOMENTUM))
        return iso_problem_new(ISO_INVALID_ARGUMENT, "nesterov needs SGD with momentum");
    const double defaults[SETTING_COUNT] = {[LEARNING_RATE] = 1e-3,
                                            [WEIGHT_DECAY] = o->kind == ISO_ADAMW ? 0.01 : 0,
                                            [BETA1] = is_sgd ? 0 : 0.9,
                                            [BETA2] = is_sgd ? 0 : 0.999,
                                            [EPS] = is_sgd ? 0 : 1e-8};
    iso_problem *problem = NULL;
    for (int i = 0; !problem && i < SETTING_COUNT; i++) {
        if (o->settings[i] == 0) o->settings[i] = defaults[i];
        problem = iso_check_setting(i, o->settings[i]);
    }
    return problem;
}

/* Not finite exactly if an element is not. Blocks are added in order, in double precision. */
static double sum_of_squares(const training_kernels *k, const iso_tensor *t) {
    double total = 0;
    for (ptrdiff_t first = 0, count = (ptrdiff_t)iso_count(t); first < count; first += NORM_BLOCK) {
        const float *block = (const float *)t->data + first;
        const ptrdiff_t length = smaller(NORM_BLOCK, count - first);
        const float quick = k->dot(block, block, length);
        if (isfinite(quick)) total += quick;
        for (ptrdiff_t i = 0; !isfinite(quick) && i < length; i++)
            total += (double)block[i] * block[i];
    }
    return total;
}

static iso_problem *measure(const training_kernels *k, const lesson *l, double *norm) {
    double total = 0;
    for (const lesson_input *in = l->inputs; in < l->inputs + l->weight_count; in++) {
        total += sum_of_squares(k, in->gradient);
        if (!isfinite(total + sum_of_squares(k, in->statistic)))
            return iso_problem_new(ISO_NOT_FINITE, "the %s of \"%s\" is not finite",
                                   isfinite(total) ? "new value" : "gradient", in->name);
    }
    *norm = sqrt(total);
    return NULL;
}

/* Makes *t a row-major tensor that nothing else shares, with the same values; zeros for NULL. */
static iso_problem *make_own(engine e, iso_tensor **t, iso_dims shape) {
    if (*t && iso_buffer_is_exclusive((*t)->buffer) && iso_has_layout(*t, ROW_MAJOR)) return NULL;
    iso_tensor *own = iso_new_tensor("training", shape, ISO_F32);
    if (own->problem) {
        iso_problem *problem = iso_problem_copy(own->problem);
        iso_free(own);
        return problem;
    }
    if (*t)
        iso_copy_elements(&(call){.kernels = e.kernels, .threads = e.threads}, own, *t);
    else
        memset(own->data, 0, (size_t)byte_count(own));
    iso_free(*t);
    *t = own;
    return NULL;
}

static int moment_count(const optimizer *o) { return o->kind == ISO_SGD ? is_set(o, MOMENTUM) : 2; }

/* By squaring, since libm's pow differs among platforms. */
static double whole_power(double base, int64_t exponent) {
    double result = 1;
    for (; exponent; exponent /= 2, base *= base)
        if (exponent % 2) result *= base;
    return result;
}

static descent descent_for(const optimizer *o, double rate, double clipping, int64_t update) {
    const double *s = o->settings;
    const bool is_decoupled = o->kind == ISO_ADAMW;
    return (descent){.clipping = (float)clipping,
                     .rate = (float)(rate / (1 - whole_power(s[BETA1], update))),
                     .decay = is_decoupled ? 0 : (float)s[WEIGHT_DECAY],
                     .shrinkage = is_decoupled ? (float)(1 - rate * s[WEIGHT_DECAY]) : 1,
                     .momentum = (float)s[MOMENTUM],
                     .looks_ahead = o->nesterov,
                     .first_gain = (float)(1 - s[BETA1]),
                     .second_gain = (float)(1 - s[BETA2]),
                     .second_keep = (float)s[BETA2],
                     .second_correction = (float)(1 / sqrt(1 - whole_power(s[BETA2], update))),
                     /* A weight whose gradients are all zero would otherwise get 0 / 0. */
                     .eps = s[EPS] < FLT_MIN ? FLT_MIN : (float)s[EPS]};
}

typedef struct update_job {
    const training_kernels *kernels;
    descent descent;
    const lesson_input *weight;
    iso_tensor *const *moments;
    int moment_count;
} update_job;

static void update_range(void *context, ptrdiff_t begin, ptrdiff_t end, int worker) {
    (void)worker;
    const update_job *job = context;
    float *weights = element_at(job->weight->value, begin), *moments[MOST_MOMENTS] = {0};
    const float *g = element_at(job->weight->gradient, begin);
    for (int i = 0; i < job->moment_count; i++) moments[i] = element_at(job->moments[i], begin);
    if (job->moment_count == 2)
        job->kernels->adam(&job->descent, weights, g, moments[0], moments[1], end - begin);
    else
        job->kernels->sgd(&job->descent, weights, g, moments[0], end - begin);
}

/* Every check and allocation comes before the first change, so that a failed step changes
 * nothing. */
static iso_problem *update(const optimizer *o, lesson *l, double rate, engine e) {
    double norm = 0;
    iso_problem *problem = measure(e.kernels->training, l, &norm);
    for (size_t i = 0; !problem && i < l->weight_count; i++) {
        const iso_tensor *g = l->inputs[i].gradient;
        if (g) problem = make_own(e, &l->inputs[i].value, g->shape);
        for (int m = 0; g && !problem && m < moment_count(o); m++)
            problem = make_own(e, &o->histories[i].moments[m], g->shape);
    }
    if (problem) return problem;

    const double allowed = o->settings[CLIP_NORM] / (norm + 1e-6);
    const double clipping = is_set(o, CLIP_NORM) && allowed < 1 ? allowed : 1;
    for (size_t i = 0; i < l->weight_count; i++) {
        lesson_input *weight = &l->inputs[i];
        history *h = &o->histories[i];
        if (weight->statistic) {
            iso_free(weight->value);
            weight->value = weight->statistic;
            weight->statistic = NULL;
        } else if (weight->gradient) {
            update_job job = {e.kernels->training, descent_for(o, rate, clipping, ++h->updates),
                              weight, h->moments, moment_count(o)};
            iso_parallel_ranges(e.threads, shape_count(&weight->value->shape), UPDATE_MULTIPLE,
                                UPDATE_COST, update_range, &job);
        }
    }
    return NULL;
}

iso_problem *iso_update_weights(const optimizer *o, lesson *l, double learning_rate) {
    engine e;
    iso_problem *problem = iso_current_engine(&e);
    const uint64_t mode = iso_host_enter_float_mode();
    if (!problem) problem = update(o, l, learning_rate, e);
    iso_host_leave_float_mode(mode);
    return problem;
}
