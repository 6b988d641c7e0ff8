#include "kernels.h"
#ifdef __x86_64__
#define NAMED(name) name##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define LANES 8
#define TILE_ROWS 4
#include "boxqp.c"
#include "kernels.c"
#endif
