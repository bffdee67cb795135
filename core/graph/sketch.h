/* A sketch is a traced stage with its repetitions taken out, so that it can be traced again at
 * another length in a small part of the time.
 *
 * The source traces a stage in pieces, such as ONNX nodes. A form is what a piece can know of an
 * operand: a placeholder's type and shape, or a constant's values. The sketch keeps each distinct
 * form once, and each distinct piece once, so thirty layers that look alike cost as much as one.
 * A replay traces only the pieces whose forms have changed. It gives up if two things that looked
 * alike no longer do, or if a piece makes other nodes than before. */
#ifndef ISO_GRAPH_SKETCH_H
#define ISO_GRAPH_SKETCH_H

#include "graph/fold_key.h"
#include "graph/trace.h"

enum { NO_FORM = -1, MOST_PIECE_TENSORS = 256 };

typedef struct form {
    iso_tensor like; /* without a recorder; it holds a reference to its buffer, if it has one */
    bool is_placeholder;
    bool is_fixed; /* a value that is never replayed has it, so it must not change */
    /* In a replay: */
    bool is_settled, has_changed;
} form;

typedef struct piece {
    int id; /* the source's */
    int in_count, out_count;
    int *forms;      /* of the operands and then the results; NO_FORM where there is none */
    fold_key wiring; /* its nodes' operations, and what they read */
    int first_node, node_count;
} piece;

/* One node of a piece. It stands for a node of the graph wherever that piece occurs. */
typedef struct sketched_node {
    /* What passes may have relied on, apart from shapes: its params or its values. */
    fold_key facts;
    int absorbed; /* how many of its occurrences the passes removed or rewrote */
    int replayed; /* its number in the latest replay's graph, or NO_NODE if that passed it over */
} sketched_node;

typedef struct sketch {
    key_table form_keys, piece_keys; /* only while it is drawn */
    form *forms;
    piece *pieces;
    sketched_node *nodes;
    int *input_forms; /* by assumption */
    size_t form_capacity, piece_capacity, node_capacity, input_capacity;
    int form_count, piece_count, node_count, input_count;
    constant_list constants; /* of the latest replay */
    /* A sketch only saves time, so running short of memory just makes it unfit for a replay. */
    bool is_spoilt;
} sketch;

/* A piece that has just been traced. Its operands existed before its nodes did. */
typedef struct traced_piece {
    int id;
    fold_key facts; /* all else that its tracing depends on; the sketch uses it up */
    const iso_tensor *const *tensors; /* the operands and then the results; NULL for none */
    const bool *is_from_piece;        /* per operand: an earlier piece gave it */
    int in_count, out_count, first_node;
} traced_piece;

void iso_sketch_add(trace *t, traced_piece added);
/* For a constant that the source uses outside any piece, such as the condition of a branch. */
void iso_sketch_fix(trace *t, const iso_tensor *constant);
/* Call these with the pruned graph before the passes, and with the graph after them. */
void iso_sketch_count_traced(sketch *s, const graph *g);
void iso_sketch_count_planned(sketch *s, graph *g);
/* Accepts NULL. */
void iso_sketch_free(sketch *s, constant_cache *cache);

/* Traces a piece again. It borrows the operands, and sets the results that the piece has. */
typedef iso_problem *piece_tracer(void *source, trace *t, int id, iso_tensor **tensors);

/* Traces into `t` the pieces that t's slots change, for a stage with these assumptions. After
 * false, the sketch is good only for freeing. */
bool iso_sketch_replay(sketch *s, const stage *assumed, trace *t, piece_tracer *trace_piece,
                       void *source);

/* For both drawing and replaying. */
fold_key iso_form_key(const iso_tensor *t, bool is_placeholder);
void iso_set_form(form *f, const iso_tensor *t);
fold_key iso_node_facts(const node *n);
fold_key iso_piece_wiring(const graph *g, const traced_piece *p);

#endif
