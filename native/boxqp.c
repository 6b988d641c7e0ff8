/* A primal active-set method. Freeing or fixing a control is one sweep of H, so nothing is ever
 * factorised again. With the set F swept, table[F][F] is -inverse(H[F][F]), and table[F][C] is
 * inverse(H[F][F]) H[F][C]. Sweeping back and forth needs double precision.
 */
#include "boxqp.h"

typedef struct {
    int n;
    double table[SA_MAX_CONTROLS][SA_MAX_CONTROLS];
    double step[SA_MAX_CONTROLS], gradient[SA_MAX_CONTROLS];
    int is_free[SA_MAX_CONTROLS];
} problem;

static int toggle(problem *p, int j)
{
    int n = p->n;
    double sign = p->is_free[j] ? -1 : 1, pivot = p->table[j][j], column[SA_MAX_CONTROLS];
    if (!(sign * pivot > 0))
        return 0;
    double inverse = 1 / pivot;
    for (int i = 0; i < n; i++)
        column[i] = p->table[j][i];
    for (int i = 0; i < n; i++) {
        double factor = column[i] * inverse;
        for (int c = 0; c < n; c++)
            p->table[i][c] -= factor * column[c];
    }
    for (int i = 0; i < n; i++)
        p->table[i][j] = p->table[j][i] = sign * column[i] * inverse;
    p->table[j][j] = -inverse;
    p->is_free[j] = !p->is_free[j];
    return 1;
}

/* Moves towards the free controls' minimum. Returns the one that met a bound, or -1. */
static int descend(problem *p, const float *u)
{
    int n = p->n, blocked = -1;
    double move[SA_MAX_CONTROLS] = {0}, length = 1;
    for (int j = 0; j < n; j++)
        if (p->is_free[j])
            for (int i = 0; i < n; i++)
                move[i] += p->table[j][i] * p->gradient[j];
    for (int i = 0; i < n; i++) {
        double at = u[i] + p->step[i], to = at + length * move[i];
        if (p->is_free[i] && move[i] != 0 && (move[i] > 0 ? to > 1 : to < 0))
            length = ((move[i] > 0) - at) / move[i], blocked = i;
    }
    for (int i = 0; i < n; i++) {
        p->step[i] += p->is_free[i] ? length * move[i] : 0;
        p->gradient[i] -= length * (p->is_free[i] ? p->gradient[i] : move[i]);
    }
    if (blocked >= 0)
        p->step[blocked] = (move[blocked] > 0) - (double)u[blocked];
    return blocked;
}

/* The control that most wants to leave its bound, or -1 at the optimum. */
static int most_eager(const problem *p, const float *u, int one_way)
{
    int eager = -1;
    double strongest = 0;
    for (int i = 0; i < p->n; i++) {
        double pull = u[i] + p->step[i] > 0.5 ? p->gradient[i] : -p->gradient[i];
        int is_barred = one_way && (p->is_free[i ^ 1] || u[i ^ 1] + p->step[i ^ 1] > 0.5);
        if (!p->is_free[i] && !is_barred && pull > strongest)
            strongest = pull, eager = i;
    }
    return eager;
}

int sa_boxqp_solve(sa_boxqp *qp, int n, const float *hessian, int row, float damping,
                   const float *gradient, const float *u, int one_way)
{
    problem p;
    p.n = n;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++)
            p.table[i][j] = 0.5f * (hessian[i * row + j] + hessian[j * row + i]);
        p.table[i][i] += damping;
        p.step[i] = 0, p.gradient[i] = gradient[i], p.is_free[i] = 0;
    }
    for (int i = 0; i < n; i++)
        if (u[i] > 0 && u[i] < 1 && !toggle(&p, i))
            return 0;
    /* Each pass lowers the objective, so the limit only guards against cycling on ties. */
    for (int pass = 0; pass < 6 * n; pass++) {
        int change = descend(&p, u);
        if (change < 0 && (change = most_eager(&p, u, one_way)) < 0)
            break;
        if (!toggle(&p, change))
            return 0;
    }

    qp->change = 0, qp->free_count = 0;
    for (int i = 0; i < n; i++) {
        qp->step[i] = (float)p.step[i];
        qp->change += (float)(p.step[i] * (gradient[i] + p.gradient[i]) / 2);
        qp->free_count += p.is_free[i];
        for (int j = 0; j < n; j++)
            qp->sensitivity[i][j] = p.is_free[i] & p.is_free[j] ? (float)p.table[i][j] : 0;
    }
    return 1;
}
