/* The per-pixel work of finding round spots of one colour. */
#include <math.h>
#include <string.h>

#include "softarm.h"

enum { CLIPPED = 250, ROUNDS = 3 };
static const float CORE = 0.75f; /* a spot is looked for within this many widths of its centre */
/* A spot's second moments, against those of a disc of the expected size. */
static const float LEAST_SPREAD = 0.3f, MOST_SPREAD = 1.7f, MOST_ELONGATED = 3;
static const float MOST_RIM = 0.2f; /* the share of a ring around it that may have its colour */

static const unsigned char *pixel_at(const sa_frame *frame, int x, int y)
{
    return frame->bgr + 3 * ((size_t)y * frame->width + x);
}

void sa_spots_sample(const sa_frame *frame, int stride, unsigned char *colour)
{
    int strong = frame->strong, weak = frame->weak, columns = frame->width / stride;
    int strong_gain = (int)(100 * 65536 * frame->strong_gain);
    int weak_gain = (int)(100 * 65536 * frame->weak_gain);
    for (int y = 0; y + stride <= frame->height; y += stride) {
        const unsigned char *pixel = pixel_at(frame, 0, y);
        for (int x = 0; x < columns; x++, pixel += 3 * stride) {
            int value = (strong_gain * pixel[strong] - weak_gain * pixel[weak] + 32768) >> 16;
            value &= -(value > 0); /* a branch here would follow the noise */
            *colour++ = (unsigned char)(value < 255 ? value : 255);
        }
    }
}

/* A square of colour around a guess. Beyond the frame it is 0. */
static void cut_patch(const sa_frame *frame, int x, int y, int reach, float *restrict patch)
{
    int side = 2 * reach + 1, first = x > reach ? x - reach : 0;
    int last = x + reach < frame->width ? x + reach : frame->width - 1;
    memset(patch, 0, (size_t)side * side * sizeof *patch);
    for (int row = y - reach; row <= y + reach; row++)
        for (int column = first; column <= last && row >= 0 && row < frame->height; column++) {
            const unsigned char *pixel = pixel_at(frame, column, row);
            int strong = pixel[frame->strong], weak = pixel[frame->weak];
            /* Where the strong channel is clipped, the colour is stronger than it looks. */
            patch[(row - y + reach) * side + column - x + reach] =
                (frame->strong_gain * (float)strong - frame->weak_gain * (float)weak) *
                (strong >= CLIPPED ? 1.5f : 1);
        }
}

/* Runs `body` for each colour `c` of a patch, at the `square` of a distance from (x, y). */
#define EACH_PIXEL(reductions, body)                                                             \
    _Pragma(reductions) for (int i = 0; i < side * side; i++) {                                  \
        float c = patch[i], dx = across[i] - x, dy = down[i] - y, square = dx * dx + dy * dy;    \
        body;                                                                                    \
    }

/* A soft edge at half the height: flat on top, so that glare does not pull the centre. */
static float weight_of(float colour, float peak)
{
    float above = colour - 0.4f * peak, most = 0.25f * peak + 1e-6f;
    above = above > 0 ? above : 0;
    return above < most ? above : most;
}

/* Finds the colour's centre, from the patch's middle. Returns its peak, or 0 if it is no spot. */
static float measure(const float *patch, int reach, float size, float *centre)
{
    const int side = 2 * reach + 1;
    const float *across = patch + side * side, *down = across + side * side;
    float x = 0, y = 0, peak = 0, xx = 0, yy = 0, xy = 0, core = CORE * CORE * size * size;
    for (int round = 0; round < ROUNDS; round++) {
        float mass = 1e-9f, sx = 0, sy = 0;
        peak = xx = yy = xy = 0;
        EACH_PIXEL("omp simd reduction(max : peak)",
                   c *= (float)(square < core); peak = c > peak ? c : peak)
        EACH_PIXEL("omp simd reduction(+ : mass, sx, sy, xx, yy, xy)",
                   float w = weight_of(c, peak) * (float)(square < core);
                   mass += w; sx += w * dx; sy += w * dy;
                   xx += w * dx * dx; yy += w * dy * dy; xy += w * dx * dy)
        sx /= mass, sy /= mass, x += sx, y += sy;
        xx = xx / mass - sx * sx, yy = yy / mass - sy * sy, xy = xy / mass - sx * sy;
    }
    int rim = 0, coloured = 0;
    EACH_PIXEL("omp simd reduction(+ : rim, coloured)",
               int is_rim = (square > core) & (square < size * size);
               rim += is_rim; coloured += is_rim & (c > peak / 2))
    centre[0] = x, centre[1] = y;
    float mean = (xx + yy) / 2, skew = hypotf((xx - yy) / 2, xy);
    float spread = mean * 16 / (size * size);
    int is_round = spread > LEAST_SPREAD && spread < MOST_SPREAD &&
                   mean + skew < MOST_ELONGATED * (mean - skew);
    return is_round && (float)coloured < MOST_RIM * (float)rim ? peak : 0;
}

void sa_spots_refine(const sa_frame *frame, float size_px, int reach, float *patch, int count,
                     double *centres, double *strengths)
{
    int side = 2 * reach + 1, area = side * side;
    for (int i = 0; i < area; i++) { /* each pixel's x and y follow the patch */
        patch[area + i] = (float)(i % side - reach);
        patch[2 * area + i] = (float)(i / side - reach);
    }
    for (int i = 0; i < count; i++, centres += 2) {
        /* A guess far outside the frame, or not a number, finds nothing. */
        int x = (int)rint(fmin(fmax(centres[0], -1e6), 1e6));
        int y = (int)rint(fmin(fmax(centres[1], -1e6), 1e6));
        float offset[2];
        cut_patch(frame, x, y, reach, patch);
        strengths[i] = measure(patch, reach, size_px, offset);
        centres[0] = x + (double)offset[0], centres[1] = y + (double)offset[1];
    }
}
