#include "arena.h"

#include <stdint.h>
#include <string.h>

enum { CACHE_LINE = 64 };

void *sa_arena_take(sa_arena *arena, size_t bytes)
{
    size_t start = arena->used;
    arena->used += bytes + CACHE_LINE;
    if (!arena->block)
        return NULL;
    char *at = arena->block + start;
    return memset(at + (-(uintptr_t)at & (CACHE_LINE - 1)), 0, bytes);
}

float *sa_arena_floats(sa_arena *arena, int count)
{
    return sa_arena_take(arena, (size_t)count * sizeof(float));
}
