#include "runtime/lock.h"

#include "platform.h"

enum { UNLOCKED, LOCKED, CONTENDED };

void iso_lock(lock *l) {
    unsigned expected = UNLOCKED;
    if (atomic_compare_exchange_strong(&l->state, &expected, LOCKED)) return;
    while (atomic_exchange(&l->state, CONTENDED) != UNLOCKED) iso_host_wait(&l->state, CONTENDED);
}

void iso_unlock(lock *l) {
    if (atomic_exchange(&l->state, UNLOCKED) == CONTENDED) iso_host_wake_all(&l->state);
}
