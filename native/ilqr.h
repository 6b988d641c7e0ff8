#ifndef SA_ILQR_H
#define SA_ILQR_H

#include "mlp.h"

/* From now on the planner adds these `states` floats, as they then are, to each step. */
void sa_ilqr_add_drift(sa_ilqr *ilqr, const float *drift);

#endif
