/* Minimises g'k + k'Hk / 2 over the steps k that keep u + k within [0, 1]. */
#ifndef SA_BOXQP_H
#define SA_BOXQP_H

#include "softarm.h"

typedef struct {
    float step[SA_MAX_CONTROLS];
    int free[SA_MAX_CONTROLS], free_count; /* the controls that are not on a bound */
    float sensitivity[SA_MAX_CONTROLS][SA_MAX_CONTROLS]; /* dk/dg among those: -inverse(H) */
    float change; /* the objective at `step` */
} sa_boxqp;

/* H is `hessian` with `damping` on its diagonal. With `one_way`, controls 2i and 2i + 1 are never
 * both open, and the minimum is a local one. Returns 0 if H is not positive definite. */
typedef int sa_boxqp_solver(sa_boxqp *qp, int n, const float *hessian, int row, float damping,
                            const float *gradient, const float *u, int one_way);

#endif
