#ifndef SA_ILQR_H
#define SA_ILQR_H

#include "mlp.h"

/* From now on the planner adds these `states` floats, as they then are, to each step. */
void sa_ilqr_add_drift(sa_ilqr *ilqr, const float *drift);
/* Writes the last plan's states from step `first` on, and returns their count. */
int sa_ilqr_states(const sa_ilqr *ilqr, int first, double *states);

#endif
