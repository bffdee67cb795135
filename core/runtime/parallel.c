/* One pool serves the process, one job at a time. The caller never waits for a worker to arrive,
 * only for those that have, so a job also finishes when the workers are asleep, late or missing. */
#include "runtime/parallel.h"

#include "platform.h"
#include "runtime/integers.h"

#include <isotensor/settings.h>
#include <stdalign.h>

/* Long enough to bridge the gap between two operations, as waking up takes far longer than most. */
static const double spin_milliseconds = 1.0;

enum {
    CACHE_LINE = 64,
    GATE_OPEN = 1 << 30,
    SMALLEST_SHARED_COST = 1 << 15,
    RANGES_PER_THREAD = 4,
    SPINS_PER_CHECK = 256
};

/* Each seat starts on its own run of tasks, so that a thread meets the same part of a tensor in
 * consecutive operations, in its own cache. When that is done it helps with the others'. */
typedef struct share {
    alignas(CACHE_LINE) atomic_ptrdiff_t next;
    ptrdiff_t end;
} share;

static struct {
    atomic_bool claimed; /* by a caller, which then owns the plain fields */
    int workers;
    atomic_bool stopping;

    alignas(CACHE_LINE) atomic_uint announcement; /* changes with each job */
    atomic_uint sleepers;

    alignas(CACHE_LINE) atomic_uint gate; /* GATE_OPEN, plus the workers that are inside */
    parallel_task *task;
    void *job;
    int seats;
    share shares[ISO_MAX_THREADS];
} pool;

static void take_tasks(int seat) {
    for (int turn = 0; turn < pool.seats; turn++) {
        share *s = &pool.shares[(seat + turn) % pool.seats];
        /* Relaxed: the counter only hands out numbers, and the gate orders the data. */
        ptrdiff_t index;
        while ((index = atomic_fetch_add_explicit(&s->next, 1, memory_order_relaxed)) < s->end)
            pool.task(pool.job, index, seat);
    }
}

static bool enter_gate(void) {
    unsigned gate = atomic_load_explicit(&pool.gate, memory_order_relaxed);
    /* Acquire: pairs with the opening, which publishes the job. */
    while (gate & GATE_OPEN)
        if (atomic_compare_exchange_weak_explicit(&pool.gate, &gate, gate + 1, memory_order_acquire,
                                                  memory_order_relaxed))
            return true;
    return false;
}

static void close_gate(void) {
    atomic_fetch_sub_explicit(&pool.gate, GATE_OPEN, memory_order_relaxed);
    /* Acquire: pairs with each worker's leaving, which publishes its results. */
    for (unsigned spins = 1; atomic_load_explicit(&pool.gate, memory_order_acquire); spins++)
        spins % SPINS_PER_CHECK ? iso_host_pause() : iso_host_yield();
}

/* This and await_announcement are sequentially consistent: either the announcer sees the sleeper,
 * or the sleeper sees the announcement. */
static void announce(void) {
    atomic_fetch_add(&pool.announcement, 1);
    if (atomic_load(&pool.sleepers)) iso_host_wake_all(&pool.announcement);
}

static void await_announcement(unsigned seen) {
    double deadline = iso_host_milliseconds() + spin_milliseconds;
    do {
        for (int spins = 0; spins < SPINS_PER_CHECK; spins++) {
            if (atomic_load(&pool.announcement) != seen) return;
            iso_host_pause();
        }
        iso_host_yield();
    } while (iso_host_milliseconds() < deadline);

    atomic_fetch_add(&pool.sleepers, 1);
    while (atomic_load(&pool.announcement) == seen) iso_host_wait(&pool.announcement, seen);
    atomic_fetch_sub(&pool.sleepers, 1);
}

void iso_pool_work(int seat) {
    iso_host_enter_float_mode();
    for (;;) {
        unsigned seen = atomic_load(&pool.announcement);
        if (atomic_load(&pool.stopping)) return;
        if (enter_gate()) {
            if (seat < pool.seats) take_tasks(seat);
            atomic_fetch_sub_explicit(&pool.gate, 1, memory_order_release);
        }
        await_announcement(seen);
    }
}

void iso_pool_stop(void) {
    atomic_store(&pool.stopping, true);
    announce();
}

void iso_pool_forget_workers(void) {
    pool.workers = 0;
    atomic_store(&pool.sleepers, 0);
    atomic_store(&pool.gate, 0);
    atomic_store(&pool.claimed, false);
}

void iso_parallel_for(int threads, ptrdiff_t count, parallel_task *task, void *job) {
    /* More threads than CPUs would only make each wait for one that is not running. */
    int seats = (int)smaller(smaller(threads, iso_host_cpu_count()), count);
    if (seats < 2 || atomic_exchange(&pool.claimed, true)) {
        for (ptrdiff_t index = 0; index < count; index++) task(job, index, 0);
        return;
    }
    while (pool.workers < seats - 1 && iso_host_start_worker(pool.workers + 1)) pool.workers++;

    pool.task = task;
    pool.job = job;
    pool.seats = seats;
    for (int seat = 0; seat < seats; seat++) {
        share *s = &pool.shares[seat];
        atomic_store_explicit(&s->next, part_start(count, seats, seat), memory_order_relaxed);
        s->end = part_start(count, seats, seat + 1);
    }
    atomic_store_explicit(&pool.gate, GATE_OPEN, memory_order_release);
    announce();
    take_tasks(0);
    close_gate();
    atomic_store(&pool.claimed, false);
}

typedef struct ranges {
    range_task *task;
    void *job;
    ptrdiff_t count, length;
} ranges;

static void run_range(void *job, ptrdiff_t index, int worker) {
    const ranges *r = job;
    ptrdiff_t begin = index * r->length;
    r->task(r->job, begin, begin + smaller(r->length, r->count - begin), worker);
}

void iso_parallel_ranges(int threads, ptrdiff_t count, ptrdiff_t multiple, ptrdiff_t cost,
                         range_task *task, void *job) {
    ptrdiff_t worthwhile = saturating_mul(count, cost) / SMALLEST_SHARED_COST;
    if (threads < 2 || worthwhile < 2) {
        task(job, 0, count, 0);
        return;
    }
    ptrdiff_t parts = smaller(worthwhile, (ptrdiff_t)threads * RANGES_PER_THREAD);
    ranges r = {task, job, count, round_up(divide_up(count, parts), multiple)};
    iso_parallel_for(threads, divide_up(count, r.length), run_range, &r);
}
