#include "cost.h"

#include <math.h>

/* One side of the barrier is -log(room). Below soft_kpa it is that curve's Taylor parabola, which
 * stays finite past the limit and pushes back. */
typedef struct {
    float room;    /* at least soft_kpa */
    float overrun; /* how far past soft_kpa, in units of it */
} side;

static side side_at(const sa_cost *cost, float room_kpa)
{
    if (room_kpa > cost->soft_kpa)
        return (side){room_kpa, 0};
    return (side){cost->soft_kpa, 1 - room_kpa / cost->soft_kpa};
}

float sa_cost_of_state(const sa_cost *cost, int states, const float *x, const float *target,
                       int is_final)
{
    const float *weight = is_final ? cost->final_tip : cost->tip;
    float sum = 0, half = (cost->max_kpa - cost->min_kpa) / 2;
    for (int i = 0; i < 2; i++) {
        float error = x[states - 2 + i] - target[i];
        sum += weight[i] * error * error;
    }
    for (int i = 0; i < cost->chambers; i++) {
        side low = side_at(cost, x[i] - cost->min_kpa), high = side_at(cost, cost->max_kpa - x[i]);
        float parabolas =
            low.overrun * (1 + low.overrun / 2) + high.overrun * (1 + high.overrun / 2);
        sum += cost->barrier[i] * (parabolas - logf(low.room * high.room / (half * half)));
    }
    return sum;
}

float sa_cost_of_control(const sa_cost *cost, int controls, const float *u)
{
    float sum = 0;
    for (int i = 0; i < controls; i++)
        sum += cost->valve[i] * u[i] * u[i];
    return sum;
}

void sa_cost_expand_state(const sa_cost *cost, int states, const float *x, const float *target,
                          int is_final, float *gradient, float *hessian, int row)
{
    const float *weight = is_final ? cost->final_tip : cost->tip;
    for (int i = 0, at = states - 2; i < 2; i++, at++) {
        gradient[at] += 2 * weight[i] * (x[at] - target[i]);
        hessian[at * row + at] += 2 * weight[i];
    }
    for (int i = 0; i < cost->chambers; i++) {
        side low = side_at(cost, x[i] - cost->min_kpa), high = side_at(cost, cost->max_kpa - x[i]);
        float up = 1 / high.room, down = 1 / low.room;
        gradient[i] += cost->barrier[i] * ((1 + high.overrun) * up - (1 + low.overrun) * down);
        hessian[i * row + i] += cost->barrier[i] * (up * up + down * down);
    }
}

void sa_cost_expand_control(const sa_cost *cost, int controls, const float *u, float *gradient,
                            float *hessian, int row)
{
    for (int i = 0; i < controls; i++) {
        gradient[i] += 2 * cost->valve[i] * u[i];
        hessian[i * row + i] += 2 * cost->valve[i];
    }
}
