/* A mutex that needs no set-up: zero is unlocked. */
#ifndef ISO_RUNTIME_LOCK_H
#define ISO_RUNTIME_LOCK_H

#include <stdatomic.h>

typedef struct lock {
    atomic_uint state;
} lock;

void iso_lock(lock *l);
void iso_unlock(lock *l);

#endif
