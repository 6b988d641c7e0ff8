/* Estimates the state and the model's one-step error, from how predictions miss observations. */
#ifndef SA_ESTIMATOR_H
#define SA_ESTIMATOR_H

#include "mlp.h"

typedef struct {
    int has_prediction;
    double state[SA_MAX_STATES]; /* the estimate, or after sa_estimator_predict the prediction */
    unsigned char doubted[SA_MAX_STATES];
} sa_estimator;

/* Takes in an observation, and updates `drift`, the estimate of the model's error. */
void sa_estimator_correct(sa_estimator *estimator, const sa_mlp *mlp, const sa_mpc_options *options,
                          const double *observation, float *drift);
void sa_estimator_predict(sa_estimator *estimator, sa_mlp *mlp, const double *valves,
                          const float *drift);

#endif
