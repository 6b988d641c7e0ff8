#include <math.h>

#include "softarm.h"

/* A rise is remembered for some ten periods: a glitch must not slow the filling for long. */
static const float RISE_MEMORY = 0.9f;

int sa_guard_trusts(const sa_guard_options *options, int chambers, const double *kpa)
{
    for (int i = 0; i < chambers; i++)
        if (!(kpa[i] >= options->low_kpa && kpa[i] <= options->high_kpa))
            return 0;
    return 1;
}

/* The nearest pulse that the valve can make. */
static double whole_pulse(double pulse, double min_pulse)
{
    return pulse >= min_pulse ? pulse : pulse > min_pulse / 2 ? min_pulse : 0;
}

void sa_guard_apply(sa_guard *guard, const sa_guard_options *options, int chambers,
                    const double *kpa, double *valves)
{
    for (int i = 0; i < chambers; i++) {
        float now = (float)kpa[i], before = guard->has_history ? guard->last_kpa[i] : now;
        float rise = fmaxf(now - before, 0);
        guard->last_kpa[i] = now;
        float remembered = fmaxf(RISE_MEMORY * guard->rise_kpa[i], options->rise_kpa);
        guard->rise_kpa[i] = fmaxf(rise, remembered);

        /* One low glitch must not hide a full chamber, and a lagging valve lets the rise go on. */
        float coasting = fmaxf(now + rise, before);
        double most = (options->ceiling_kpa - coasting) / guard->rise_kpa[i];
        double inlet = whole_pulse(valves[2 * i], options->min_pulse);
        if (inlet > most)
            inlet = most >= options->min_pulse && most > 0 ? most : 0;
        valves[2 * i] = inlet;
        /* A closed chamber rises while its partner drains. */
        int must_vent = now > options->vent_kpa ||
                        (now > options->ceiling_kpa && now + rise > options->vent_kpa);
        valves[2 * i + 1] = must_vent ? 1 : whole_pulse(valves[2 * i + 1], options->min_pulse);
    }
    guard->has_history = 1;
}
