/* The vector kernels, compiled once for each instruction set and chosen at run time.
 *
 * A kernel may read and write a row up to its next multiple of SA_PAD floats.
 */
#ifndef SA_KERNELS_H
#define SA_KERNELS_H

#include "boxqp.h"

typedef struct {
    /* See sa_multiply. `start` may be `c`. */
    void (*multiply)(int m, int n, int k, const float *a, int a_row, int a_col, const float *b,
                     int b_row, const float *start, int start_row, float *c, int c_row);
    /* c (n) = start + a (k) b (k x n) */
    void (*multiply_row)(int n, int k, const float *a, const float *b, int b_row,
                         const float *start, float *c);
    void (*activate)(sa_activation activation, int n, float *values);
    /* Each of the m rows of `to` is that row of `from`, times the slopes at `outputs`. */
    void (*activate_back)(sa_activation activation, int m, int n, const float *outputs,
                          const float *from, float *to, int row);
    sa_boxqp_solver *solve_boxqp;
} sa_kernels;

extern const sa_kernels sa_kernels_portable, sa_kernels_avx2, sa_kernels_avx512;

/* The kernels of `widest`, or of the best that this CPU has, if that is less. */
const sa_kernels *sa_kernels_choose(sa_isa widest);

#endif
