#include "view.h"

#include <math.h>
#include <string.h>

int sa_view_memory(const sa_view *view)
{
    if (view->chambers < 1 || view->chambers > SA_MAX_CHAMBERS || view->markers < 1 ||
        view->markers > SA_MAX_STATES || view->marker_stride < 1 ||
        view->markers % view->marker_stride || view->fadings < 0 ||
        view->fadings > SA_MAX_MEMORIES || view->plays < 0 || view->plays > SA_MAX_MEMORIES)
        return -1;
    return view->fadings * view->chambers + view->plays * (view->chambers / 2);
}

int sa_view_states(const sa_view *view)
{
    int memory = sa_view_memory(view);
    return memory < 0 ? 0 : view->chambers + memory + 2 * view->markers / view->marker_stride;
}

void sa_view_pick(const sa_view *view, const double *observation, double *state)
{
    memcpy(state, observation, view->chambers * sizeof *state);
    state += view->chambers + sa_view_memory(view), observation += view->chambers;
    for (int m = view->marker_stride - 1; m < view->markers; m += view->marker_stride)
        *state++ = observation[2 * m], *state++ = observation[2 * m + 1];
}

void sa_view_remember(const sa_view *view, const double *before, double *state)
{
    int at = view->chambers;
    for (int f = 0; f < view->fadings; f++)
        for (int i = 0; i < view->chambers; i++, at++)
            state[at] = view->keep[f] * before[at] + state[i] - before[i];
    for (int p = 0; p < view->plays; p++)
        for (int i = 0; i + 1 < view->chambers; i += 2, at++) {
            double skew = (state[i] - before[i]) - (state[i + 1] - before[i + 1]);
            state[at] = fmin(fmax(before[at] + skew, -view->play_kpa[p]), view->play_kpa[p]);
        }
}

void sa_view_run(const sa_view *view, int rows, const double *observations, double *states)
{
    int size = sa_view_states(view);
    memset(states, 0, (size_t)rows * size * sizeof *states);
    for (int row = 0; row < rows; row++, states += size) {
        sa_view_pick(view, observations, states);
        observations += view->chambers + 2 * view->markers;
        if (row > 0)
            sa_view_remember(view, states - size, states);
    }
}
