/* The objective: the tip's squared error, the valves' effort, and a log barrier on the pressures.
 *
 * The barrier is shifted to be 0 midway between the limits, so that no cost is negative.
 */
#ifndef SA_COST_H
#define SA_COST_H

#include "softarm.h"

float sa_cost_of_state(const sa_cost *cost, int states, const float *x, const float *target,
                       int is_final);
float sa_cost_of_control(const sa_cost *cost, int controls, const float *u);

/* These add the first derivatives to `gradient`, and the second to the diagonal of `hessian`,
 * whose rows are `row` apart. */
void sa_cost_expand_state(const sa_cost *cost, int states, const float *x, const float *target,
                          int is_final, float *gradient, float *hessian, int row);
void sa_cost_expand_control(const sa_cost *cost, int controls, const float *u, float *gradient,
                            float *hessian, int row);

#endif
