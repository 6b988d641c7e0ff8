#include "estimator.h"

#include <math.h>

/* A miss of this many typical one-step changes is not the model's error. */
static const double GLITCH_STEPS = 10;

void sa_estimator_correct(sa_estimator *estimator, const sa_mlp *mlp, const sa_mpc_options *options,
                          const double *observation, float *drift)
{
    for (int i = 0; i < mlp->shape.states; i++) {
        double miss = observation[i] - estimator->state[i];
        int is_jump = !(fabs(miss) < GLITCH_STEPS * mlp->out_std[i]);
        /* Once, a jump is taken for a glitch, and the prediction stands. Twice, it is real. */
        int is_doubted = estimator->has_prediction && is_jump && isfinite(miss) &&
                         !estimator->doubted[i] && options->trust < 1;
        estimator->doubted[i] = (unsigned char)is_doubted;
        if (is_doubted)
            continue;
        if (is_jump || !estimator->has_prediction) {
            estimator->state[i] = observation[i];
            drift[i] = 0;
        } else {
            estimator->state[i] += options->trust * miss;
            drift[i] += options->bias_rate * (float)miss;
        }
    }
}

void sa_estimator_predict(sa_estimator *estimator, sa_mlp *mlp, const double *valves,
                          const float *drift)
{
    sa_mlp_predict(mlp, estimator->state, valves, 1, estimator->state);
    for (int i = 0; i < mlp->shape.states; i++)
        estimator->state[i] += drift[i];
    estimator->has_prediction = 1;
}
