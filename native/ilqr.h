#ifndef SA_ILQR_H
#define SA_ILQR_H

#include "mlp.h"

/* The planner adds these `states` floats to every step of the model. They start as 0. */
float *sa_ilqr_drift(sa_ilqr *ilqr);

#endif
