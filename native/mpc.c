/* One period of control: estimate the state, plan or follow the plan, and pass the guard. */
#include <math.h>
#include <string.h>

#include "arena.h"
#include "estimator.h"
#include "guard.h"
#include "ilqr.h"

/* No arm is this long. The bound keeps every input finite in float32. */
static const double FARTHEST_CM = 1e4;

struct sa_mpc {
    sa_mlp *mlp;
    sa_mpc_options options;
    sa_ilqr *planner;
    double *controls; /* the last plan, which warms the next */
    int plan_age;     /* in periods; 0 if there is no plan */
    int is_holding;
    sa_estimator estimator;
    sa_guard guard;
};

static size_t plan_bytes(const sa_mlp *mlp, const sa_mpc_options *options)
{
    return sizeof(double) * options->planner.horizon * mlp->shape.controls;
}

static sa_mpc *carve(sa_arena *arena, sa_mlp *mlp, const sa_mpc_options *options)
{
    sa_mpc *mpc = sa_arena_take(arena, sizeof *mpc);
    double *controls = sa_arena_take(arena, plan_bytes(mlp, options));
    void *planner = sa_arena_take(arena, sa_ilqr_size(mlp, &options->planner));
    if (mpc) {
        mpc->mlp = mlp, mpc->options = *options, mpc->controls = controls;
        mpc->planner = sa_ilqr_init(planner, mlp, &options->planner);
    }
    return mpc;
}

size_t sa_mpc_size(const sa_mlp *mlp, const sa_mpc_options *options)
{
    sa_arena counter = {0};
    if (sa_ilqr_size(mlp, &options->planner) && options->replan_every >= 1 &&
        options->replan_every <= options->planner.horizon && options->guard.rise_kpa > 0 &&
        mlp->shape.controls == 2 * options->planner.cost.chambers)
        carve(&counter, (sa_mlp *)mlp, options);
    return counter.used;
}

sa_mpc *sa_mpc_init(void *block, sa_mlp *mlp, const sa_mpc_options *options)
{
    return carve(&(sa_arena){block, 0}, mlp, options);
}

void sa_mpc_reset(sa_mpc *mpc)
{
    mpc->plan_age = mpc->is_holding = 0;
    mpc->estimator = (sa_estimator){0};
    mpc->guard = (sa_guard){0};
    memset(sa_ilqr_drift(mpc->planner), 0, mpc->mlp->shape.states * sizeof(float));
}

static int are_sane(const double *values, int count)
{
    int sane = 1;
    for (int i = 0; i < count; i++)
        sane &= fabs(values[i]) < FARTHEST_CM;
    return sane;
}

/* Whether the tip is so near all the waypoints in view that the valves may rest. */
static int should_hold(const sa_mpc *mpc, const double *waypoints, int count)
{
    const double *tip = mpc->estimator.state + mpc->mlp->shape.states - 2;
    double band = mpc->is_holding ? mpc->options.release_cm : mpc->options.hold_cm;
    for (int t = 0; t < count; t++) {
        double dx = tip[0] - waypoints[2 * t], dy = tip[1] - waypoints[2 * t + 1];
        if (dx * dx + dy * dy >= band * band)
            return 0;
    }
    return 1;
}

/* Plans anew, from what is left of the last plan. */
static sa_status replan(sa_mpc *mpc, const double *waypoints, int count)
{
    int nu = mpc->mlp->shape.controls, last = mpc->options.planner.horizon - 1, age = mpc->plan_age;
    for (int t = 0; t <= last; t++)
        for (int i = 0; i < nu; i++)
            mpc->controls[t * nu + i] =
                age ? mpc->controls[(t + age < last ? t + age : last) * nu + i] : 0;
    mpc->plan_age = 0;
    return sa_ilqr_solve(mpc->planner, mpc->estimator.state, waypoints, count, mpc->controls);
}

sa_status sa_mpc_step(sa_mpc *mpc, const double *observation, const double *waypoints, int count,
                      double *valves)
{
    const sa_mpc_options *options = &mpc->options;
    int chambers = options->planner.cost.chambers, in_view = options->planner.horizon + 1;
    count = count < in_view ? count : in_view;
    memset(valves, 0, 2 * chambers * sizeof *valves);
    if (count < 1 || !are_sane(waypoints, 2 * count) ||
        !are_sane(observation, mpc->mlp->shape.states) ||
        !sa_guard_trusts(&options->guard, chambers, observation)) {
        sa_mpc_reset(mpc);
        return SA_NOT_FINITE;
    }

    float *drift = sa_ilqr_drift(mpc->planner);
    sa_estimator_correct(&mpc->estimator, mpc->mlp, options, observation, drift);
    sa_status status = SA_CONVERGED;
    mpc->is_holding = should_hold(mpc, waypoints, count);
    if (mpc->is_holding) {
        mpc->plan_age = 0;
    } else {
        if (mpc->plan_age % options->replan_every == 0)
            status = replan(mpc, waypoints, count);
        if (status == SA_NOT_FINITE) {
            sa_mpc_reset(mpc);
            return status;
        }
        sa_ilqr_feedback(mpc->planner, mpc->plan_age++, mpc->estimator.state, valves);
    }
    sa_guard_apply(&mpc->guard, &options->guard, chambers, observation, valves);
    sa_estimator_predict(&mpc->estimator, mpc->mlp, valves, drift);
    return status;
}
