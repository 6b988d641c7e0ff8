/* What differs between instruction sets. kernels_avx*.c define it; this is the portable set. */
#ifndef SA_ISA_H
#define SA_ISA_H

#ifndef NAMED
#define NAMED(name) name##_portable
#define TARGET
#define LANES 4
#ifdef __aarch64__
#define TILE_ROWS 6 /* three vectors wide, with its operands, a tile must fit the registers */
#else
#define TILE_ROWS 4
#endif
#endif

#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 8")

#endif
