/* What the model sees of an arm: its pressures, a memory of how they moved, and some markers. */
#ifndef SA_VIEW_H
#define SA_VIEW_H

#include "softarm.h"

/* How many numbers the memory holds, or -1 if the view is out of range. */
int sa_view_memory(const sa_view *view);
/* Writes a state's pressures and markers, and leaves its memory alone. */
void sa_view_pick(const sa_view *view, const double *observation, double *state);
/* Renews a state's memory, from the state one period before. */
void sa_view_remember(const sa_view *view, const double *before, double *state);

#endif
