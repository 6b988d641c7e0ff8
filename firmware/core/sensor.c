#include "sensor.h"

enum {
    STALE_MS = 100, /* samples come every 8 ms */
    /* The paper's chambers fill at up to 0.7 kPa/s, and move by up to a fifth of their partner. */
    FASTEST_FILL_MS_PER_CKPA = 10,
    PARTNER_DIVISOR = 4,
    /* Even the on-chip converter, at 0.24 kPa a step, changes in this much filling. */
    FROZEN_FILL_MS = 3000,
    /* The paper's weakest supply, shared by three inlets, gave 0.08 kPa/s. */
    FLAT_FILL_MS = 5000,
    LEAST_RISE_CKPA = 15,
    /* Ten deviations of the median. Any more, and eight inlets that share a pump stall early. */
    ADS1115_NOISE_CKPA = 8,
    /* A shut chamber loses at most 0.5 kPa/s to its partner. The paper's burst lost 15. */
    BURST_CKPA = 200,
    PEAK_SINKS_EVERY_MS = 8, /* 1.25 kPa/s */
    OUTLET_LAG_MS = 1000,
    /* Over four steps of the on-chip converter. It is reported for a second. */
    GLITCH_CKPA = 100,
    GLITCH_SAMPLES = 125,
};

static uint16_t median(const uint16_t *window)
{
    uint16_t sorted[WINDOW];
    for (uint8_t i = 0; i < WINDOW; i++) {
        uint8_t at = i;
        for (; at > 0 && sorted[at - 1] > window[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = window[i];
    }
    return sorted[WINDOW / 2];
}

static uint16_t excess(uint16_t a, uint16_t b) { return a > b ? a - b : 0; }

void sensor_sample(sensor *self, uint16_t ckpa)
{
    if (ckpa != self->window[(self->next ? self->next : WINDOW) - 1])
        self->frozen_fill_ms = self->frozen_partner_ckpa = 0;
    self->window[self->next] = ckpa;
    self->next = self->next + 1 < WINDOW ? self->next + 1 : 0;
    self->age_ms = 0;
    if (self->count < WINDOW)
        self->count++;
    /* Two bad samples in five change nothing, and a real rise shows two samples late. */
    self->ckpa = self->count == WINDOW ? median(self->window) : 0;
    /* Through any real change, the middle sample in time stays near the median. */
    uint16_t middle = self->window[(self->next + WINDOW / 2) % WINDOW];
    bool is_glitch = excess(middle, self->ckpa) + excess(self->ckpa, middle) > GLITCH_CKPA;
    self->glitch_samples =
        is_glitch && self->count == WINDOW ? GLITCH_SAMPLES : excess(self->glitch_samples, 1);
}

/* While the sample stands still, the true pressure may be climbing: reckon with the worst. */
static bool is_stuck(sensor *self, uint16_t limit_ckpa, bool inlet, uint16_t partner_ckpa)
{
    self->frozen_fill_ms += inlet;
    if (partner_ckpa > self->frozen_partner_ckpa)
        self->frozen_partner_ckpa = partner_ckpa;
    uint16_t by_partner = (self->frozen_partner_ckpa - partner_ckpa) / PARTNER_DIVISOR;
    uint16_t room = excess(excess(limit_ckpa, self->ckpa), by_partner);
    return self->frozen_fill_ms > FROZEN_FILL_MS ||
           self->frozen_fill_ms >= (uint32_t)room * FASTEST_FILL_MS_PER_CKPA;
}

static bool is_flat(sensor *self, bool inlet, bool outlet, uint16_t partner_ckpa)
{
    /* A filling partner draws this chamber down, which can mask its own rise. */
    uint16_t masked = excess(partner_ckpa, self->flat_partner_ckpa) / PARTNER_DIVISOR;
    bool has_risen = excess(self->ckpa, excess(self->flat_ckpa, masked)) >= LEAST_RISE_CKPA;
    if (has_risen || outlet || self->flat_quarter_ms == 0) {
        self->flat_quarter_ms = 0;
        self->flat_ckpa = self->ckpa, self->flat_partner_ckpa = partner_ckpa;
    }
    /* Shut time counts back, so that rare pulses against creep add up to nothing. */
    self->flat_quarter_ms = inlet ? self->flat_quarter_ms + 4 : excess(self->flat_quarter_ms, 1);
    return self->flat_quarter_ms > 4 * FLAT_FILL_MS;
}

static bool has_burst(sensor *self, bool outlet)
{
    self->draining_ms = outlet ? OUTLET_LAG_MS : excess(self->draining_ms, 1);
    if (self->draining_ms || self->ckpa >= self->peak_ckpa) {
        self->peak_ckpa = self->ckpa, self->sink_ms = 0;
    } else if (++self->sink_ms == PEAK_SINKS_EVERY_MS) {
        self->peak_ckpa--, self->sink_ms = 0;
    }
    return self->peak_ckpa - self->ckpa > BURST_CKPA;
}

bool sensor_allows_filling(const sensor *self, uint16_t limit_ckpa)
{
    uint32_t room_ms = (uint32_t)excess(limit_ckpa, self->ckpa) * FASTEST_FILL_MS_PER_CKPA;
    return self->unseen_fill_ms < room_ms && self->unseen_fill_ms < UINT16_MAX;
}

fault sensor_watch(sensor *self, const uint16_t *limits, bool wants_inlet, bool inlet, bool outlet,
                   uint16_t partner_ckpa)
{
    uint16_t from = self->unseen_from_ckpa;
    uint8_t noise = limits[SENSOR] == SENSOR_ADS1115 ? ADS1115_NOISE_CKPA : LEAST_RISE_CKPA;
    if (excess(self->ckpa, from) + excess(from, self->ckpa) >= noise) {
        /* Noise can complete a move begun before the blockage, so one explains only so much. */
        self->unseen_fill_ms = excess(self->unseen_fill_ms, FROZEN_FILL_MS);
        self->unseen_from_ckpa = self->ckpa;
    }
    self->unseen_fill_ms += inlet;

    if (self->age_ms == STALE_MS) {
        self->ckpa = self->count = 0;
        return FAULT_SENSOR_DEAD;
    }
    self->age_ms++;
    if (self->count < WINDOW)
        return FAULT_NONE;
    if (self->ckpa < limits[LOW_CKPA] || self->ckpa > limits[HIGH_CKPA])
        return FAULT_SENSOR_DEAD;
    if (self->ckpa >= limits[LIMIT_CKPA] - TRIP_BELOW_CKPA)
        return FAULT_OVERPRESSURE;
    /* A partner with no sound reading has its own fault, and tells nothing here. */
    if (partner_ckpa < limits[LOW_CKPA] || partner_ckpa > limits[HIGH_CKPA])
        partner_ckpa = self->frozen_partner_ckpa;
    if (has_burst(self, outlet))
        return FAULT_BURST;
    if (is_stuck(self, limits[LIMIT_CKPA], wants_inlet, partner_ckpa))
        return FAULT_SENSOR_STUCK;
    return is_flat(self, inlet, outlet, partner_ckpa) ? FAULT_NO_RISE : FAULT_NONE;
}

void sensor_forgive(sensor *self)
{
    /* A frozen sample stays suspect until it changes, or each retry would fill blindly again. */
    self->flat_quarter_ms = self->peak_ckpa = 0;
}
