/* The native core's interface. setup.py gives cffi every line here that is not a directive.
 *
 * Each object reports its size, then lives in a block of that size that the caller owns. Nothing
 * allocates. A size of 0 means that the options are out of range. One thread uses an object at a
 * time. Matrices are row-major. A state is the pressures, then the markers; the tip comes last.
 */
#ifndef SOFTARM_H
#define SOFTARM_H

#include <stddef.h>

enum { SA_MAX_HIDDEN = 4, SA_MAX_WIDTH = 1024, SA_MAX_STATES = 128, SA_MAX_HORIZON = 100 };
enum { SA_MAX_CHAMBERS = 8, SA_MAX_CONTROLS = 16 };
enum { SA_PAD = 16 }; /* rows that kernels read or write take a multiple of this many floats */

typedef enum { SA_RELU, SA_TANH, SA_SIGMOID, SA_SELU } sa_activation;
typedef enum { SA_PORTABLE, SA_AVX2, SA_AVX512 } sa_isa; /* portable is SSE2, or NEON */
typedef enum { SA_CONVERGED, SA_ITERATION_LIMIT, SA_STALLED, SA_NOT_FINITE } sa_status;

/* The widest instruction set that this CPU runs. */
sa_isa sa_isa_best(void);

/* ---- Kernels, which training shares with inference ---- */

/* c (m x n) = start + a (m x k) b (k x n), where a(i, j) is a[i * a_row + j * a_col].
 * `start` may be null, or one row for all if start_row is 0. */
void sa_multiply(int m, int n, int k, const float *a, int a_row, int a_col, const float *b,
                 int b_row, const float *start, int start_row, float *c, int c_row);
void sa_activate(sa_activation activation, int n, float *values);
/* Multiplies `gradient` by the activation's slope where it gave `outputs`. */
void sa_activate_back(sa_activation activation, int n, const float *outputs, float *gradient);

/* ---- The model: x' = x + out_mean + out_std * net(((x, u) - in_mean) / in_std) ---- */

typedef struct {
    int states, controls, hidden;
    int width[4];
    sa_activation activation;
    sa_isa isa; /* the widest to use; the CPU may allow less */
} sa_mlp_shape;

typedef struct sa_mlp sa_mlp;

size_t sa_mlp_size(const sa_mlp_shape *shape);
/* `values` is in_mean, in_std, out_mean, out_std, then each layer's weights (out x in) and bias. */
sa_mlp *sa_mlp_init(void *block, const sa_mlp_shape *shape, const float *values);
/* The state after each of `steps` controls. */
void sa_mlp_predict(sa_mlp *mlp, const double *state, const double *controls, int steps,
                    double *states);
/* dx'/d(x, u), states x (states + controls). */
void sa_mlp_differentiate(sa_mlp *mlp, const double *state, const double *control,
                          double *jacobian);

/* ---- The planner ---- */

typedef struct {
    int chambers;
    float tip[2], final_tip[2]; /* Q and F */
    float valve[16];            /* R */
    float barrier[8];           /* s */
    float min_kpa, max_kpa;
    float soft_kpa; /* nearer to a limit than this, the barrier continues as a parabola */
} sa_cost;

typedef struct {
    int horizon, iterations;
    float tolerance; /* stop when an iteration promises less than this share of the cost */
    int one_way;     /* never open a chamber's inlet and outlet together */
    sa_cost cost;
} sa_ilqr_options;

typedef struct sa_ilqr sa_ilqr;

size_t sa_ilqr_size(const sa_mlp *mlp, const sa_ilqr_options *options);
sa_ilqr *sa_ilqr_init(void *block, sa_mlp *mlp, const sa_ilqr_options *options);
/* Improves `controls` (horizon x controls) in place, within [0, 1]. Waypoint t is the tip's
 * target t steps from now, and the last one holds. On SA_NOT_FINITE the controls are 0. */
sa_status sa_ilqr_solve(sa_ilqr *ilqr, const double *state, const double *waypoints, int count,
                        double *controls);
/* The last plan's control at `step`, corrected for being at `state`. */
void sa_ilqr_feedback(const sa_ilqr *ilqr, int step, const double *state, double *control);
int sa_ilqr_iterations(const sa_ilqr *ilqr);

/* ---- The controller ---- */

typedef struct {
    float ceiling_kpa;       /* no inlet fills past this */
    float vent_kpa;          /* above this, the outlet opens */
    float rise_kpa;          /* the least that a period of filling is assumed to add */
    float low_kpa, high_kpa; /* a reading outside these is a sensor's fault */
    float min_pulse;         /* as a share of the period; 1 gives binary valves */
} sa_guard_options;

typedef struct {
    sa_ilqr_options planner;
    sa_guard_options guard;
    int replan_every;
    float trust;     /* the observation's weight against the prediction; 1 is no filter */
    float bias_rate; /* how fast the estimate of the model's one-step error adapts; 0 is never */
    float hold_cm, release_cm; /* valves rest within the first, until the error passes the second */
} sa_mpc_options;

typedef struct sa_mpc sa_mpc;

size_t sa_mpc_size(const sa_mlp *mlp, const sa_mpc_options *options);
sa_mpc *sa_mpc_init(void *block, sa_mlp *mlp, const sa_mpc_options *options);
void sa_mpc_reset(sa_mpc *mpc);
/* One period: writes each valve's open fraction. Unusable input closes them all, and gives
 * SA_NOT_FINITE. */
sa_status sa_mpc_step(sa_mpc *mpc, const double *observation, const double *waypoints, int count,
                      double *valves);

#endif
