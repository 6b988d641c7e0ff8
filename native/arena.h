/* Carves one block into zeroed, aligned arrays. With no block, it only counts their size. */
#ifndef SA_ARENA_H
#define SA_ARENA_H

#include "softarm.h"

typedef struct {
    char *block;
    size_t used;
} sa_arena;

void *sa_arena_take(sa_arena *arena, size_t bytes);
float *sa_arena_floats(sa_arena *arena, int count);

#define SA_PADDED(n) (((n) + SA_PAD - 1) / SA_PAD * SA_PAD)

#endif
