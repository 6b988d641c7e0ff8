#include "kernels.h"
#ifdef __x86_64__
#define NAMED(name) name##_avx512
#define TARGET __attribute__((target("avx512f,avx512dq,fma")))
#define LANES 16
#define TILE_ROWS 8
#include "boxqp.c"
#include "kernels.c"
#endif
