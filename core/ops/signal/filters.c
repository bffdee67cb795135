#include "ops/signal/filters.h"

#include "ops/series.h"

#include <math.h>
#include <string.h>

static iso_problem *window_rule(call *c) {
    c->out.dtype = ISO_F64;
    c->out.shape = ISO_DIMS(((const cosine_window *)c->params)->size);
    return NULL;
}

static iso_problem *fill_window(const call *c) {
    const cosine_window *w = c->params;
    double *out = c->out.data;
    for (int64_t n = 0; n < w->size; n++) {
        /* A symmetric window of one point has no period, and is 1 as in NumPy and PyTorch. */
        out[n] = w->period ? w->terms[0] : 1;
        for (int k = 1; w->period && k < 3; k++)
            out[n] += w->terms[k] * iso_point_of_turn(k * n % w->period, w->period).cosine;
    }
    return NULL;
}

const operation iso_cosine_window_op = {"window", sizeof(cosine_window), .rule = window_rule,
                                        .compute = fill_window};

/* The mel scale is the logarithm of the frequency plus this. */
static const double CORNER_HERTZ = 700;

/* Band i rises from edge i to edge i + 1, and falls to edge i + 2. */
static double bin_of_edge(const mel_bands *m, int64_t edge) {
    const double low = CORNER_HERTZ + m->lowest_hertz, high = CORNER_HERTZ + m->highest_hertz;
    const double part = (double)edge / ((double)m->bands + 2);
    const double hertz = low * iso_series_exp(part * iso_series_log(high / low)) - CORNER_HERTZ;
    return floor(((double)m->transform_length + 1) * hertz / (double)m->sample_rate);
}

static iso_problem *mel_rule(call *c) {
    const mel_bands *m = c->params;
    if (m->transform_length < 1 || m->sample_rate < 1)
        return iso_refuse(c, ISO_INVALID_ARGUMENT, "the length and the rate must be at least 1");
    const int64_t bins = m->transform_length / 2 + 1;
    const double limit = (double)bins * (double)m->sample_rate / ((double)m->transform_length + 1);
    if (!(0 <= m->lowest_hertz && m->lowest_hertz <= m->highest_hertz && m->highest_hertz < limit))
        return iso_refuse(c, ISO_INVALID_ARGUMENT,
                          "the edges must rise, between 0 and half the sample rate");
    c->out.dtype = ISO_F64;
    c->out.shape = ISO_DIMS(bins, m->bands);
    return NULL;
}

static iso_problem *fill_mel_bands(const call *c) {
    const mel_bands *m = c->params;
    double *out = c->out.data;
    memset(out, 0, (size_t)byte_count(&c->out));
    for (int64_t band = 0; band < m->bands; band++) {
        const double left = bin_of_edge(m, band), peak = bin_of_edge(m, band + 1),
                     right = bin_of_edge(m, band + 2);
        for (int64_t bin = (int64_t)left; (double)bin <= right && bin < c->out.shape.at[0]; bin++) {
            const double at = (double)bin;
            out[bin * m->bands + band] = at == peak  ? 1
                                         : at < peak ? (at - left) / (peak - left)
                                                     : (right - at) / (right - peak);
        }
    }
    return NULL;
}

const operation iso_mel_bands_op = {"mel bands", sizeof(mel_bands), .rule = mel_rule,
                                    .compute = fill_mel_bands};
