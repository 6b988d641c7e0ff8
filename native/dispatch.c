/* Chooses the kernels on the CPU that runs them, so that one build serves every CPU. */
#include "kernels.h"

sa_isa sa_isa_best(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        return SA_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return SA_AVX2;
#endif
    return SA_PORTABLE;
}

const sa_kernels *sa_kernels_choose(sa_isa widest)
{
    sa_isa best = sa_isa_best();
    switch (widest < best ? widest : best) {
#ifdef __x86_64__
    case SA_AVX512: return &sa_kernels_avx512;
    case SA_AVX2: return &sa_kernels_avx2;
#endif
    default: return &sa_kernels_portable;
    }
}

void sa_multiply(int m, int n, int k, const float *a, int a_row, int a_col, const float *b,
                 int b_row, const float *start, int start_row, float *c, int c_row)
{
    sa_kernels_choose(SA_AVX512)
        ->multiply(m, n, k, a, a_row, a_col, b, b_row, start, start_row, c, c_row);
}

void sa_activate(sa_activation activation, int n, float *values)
{
    sa_kernels_choose(SA_AVX512)->activate(activation, n, values);
}

void sa_activate_back(sa_activation activation, int n, const float *outputs, float *gradient)
{
    sa_kernels_choose(SA_AVX512)->activate_back(activation, 1, n, outputs, gradient, gradient, 0);
}
