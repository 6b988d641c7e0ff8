#include "kernels.h"
#ifdef __x86_64__
#define KERNELS sa_kernels_avx512
#define TARGET __attribute__((target("avx512f,avx512dq,fma")))
#define LANES 16
#define TILE_ROWS 8
#include "kernels.c"
#endif
