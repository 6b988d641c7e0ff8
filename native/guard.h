/* The last word on the valves: whole pulses only, and no filling past the ceiling. It uses the
 * pressures as read, and nothing of the model.
 */
#ifndef SA_GUARD_H
#define SA_GUARD_H

#include "softarm.h"

typedef struct {
    int has_history;
    float last_kpa[SA_MAX_CHAMBERS];
    float rise_kpa[SA_MAX_CHAMBERS]; /* the fastest recent rise in one period */
} sa_guard;

int sa_guard_trusts(const sa_guard_options *options, int chambers, const double *kpa);
/* `valves` has each chamber's inlet, then its outlet. */
void sa_guard_apply(sa_guard *guard, const sa_guard_options *options, int chambers,
                    const double *kpa, double *valves);

#endif
