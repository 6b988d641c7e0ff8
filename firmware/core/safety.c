#include "safety.h"

#include <string.h>

void safety_disarm(safety *self)
{
    self->is_armed = false;
    memset(self->pulse_ms, 0, sizeof self->pulse_ms);
}

void safety_latch(safety *self, fault cause, uint8_t chamber)
{
    if (cause == FAULT_NONE)
        return;
    if (self->fault == FAULT_NONE)
        self->fault = cause, self->fault_chamber = chamber;
    safety_disarm(self);
}

void safety_clear(safety *self)
{
    if (self->fault == FAULT_NONE)
        return; /* or clearing over and over would keep a fault from ever showing */
    self->fault = FAULT_NONE, self->fault_chamber = 0;
    for (uint8_t i = 0; i < MAX_CHAMBERS; i++)
        sensor_forgive(&self->sensors[i]);
}

bool safety_arm(safety *self)
{
    for (uint8_t i = 0; i < self->settings.limits[CHAMBERS]; i++)
        if (self->sensors[i].count < WINDOW)
            return false;
    self->silent_ms = 0;
    return self->is_armed = self->fault == FAULT_NONE;
}

bool safety_pulse(safety *self, const uint16_t *ms)
{
    const uint16_t *limits = self->settings.limits;
    for (uint8_t i = 0; self->is_armed && i < 2 * limits[CHAMBERS]; i++) {
        uint16_t pulse = ms[i] < limits[PERIOD_MS] ? ms[i] : limits[PERIOD_MS];
        self->pulse_ms[i] = pulse < limits[MIN_PULSE_MS] ? 0 : pulse;
    }
    return self->is_armed;
}

static void watch(safety *self)
{
    const uint16_t *limits = self->settings.limits;
    if (self->is_stop_pressed)
        safety_latch(self, FAULT_EMERGENCY_STOP, 0);
    if (self->is_armed && ++self->silent_ms > HOST_SILENT_MS)
        safety_latch(self, FAULT_HOST_SILENT, 0);
    uint16_t valves = self->valves;
    for (uint8_t i = 0; i < limits[CHAMBERS]; i++, valves >>= 2) {
        sensor *own = &self->sensors[i];
        fault cause = sensor_watch(own, limits, self->pulse_ms[2 * i], valves & 1, valves & 2,
                                   self->sensors[i ^ 1].ckpa);
        safety_latch(self, cause, i);

        /* Venting needs neither a host nor arming: a draining partner can raise a chamber. */
        uint8_t below = self->is_venting[i] ? VENT_TO_CKPA : VENT_BELOW_CKPA;
        self->is_venting[i] = own->ckpa >= limits[LIMIT_CKPA] - below;
        if (self->is_venting[i] || own->ckpa >= limits[LIMIT_CKPA] - SHUT_BELOW_CKPA)
            self->pulse_ms[2 * i] = 0;
    }
}

static bool spend(uint16_t *pulse_ms) { return *pulse_ms && (*pulse_ms)--; }

uint32_t safety_tick(safety *self, bool is_stop_pressed)
{
    const uint16_t *limits = self->settings.limits;
    self->now_ms++;
    self->is_stop_pressed = is_stop_pressed;
    watch(self);
    uint16_t valves = 0;
    for (uint8_t i = limits[CHAMBERS]; i--;) {
        /* Nobody would see a blind chamber rise while its partner vents, so it vents too. */
        bool is_blind = self->sensors[i].ckpa < limits[LOW_CKPA];
        bool vent = self->is_venting[i] || (is_blind && self->is_venting[i ^ 1]);
        bool inlet = spend(&self->pulse_ms[2 * i]), outlet = spend(&self->pulse_ms[2 * i + 1]);
        inlet = inlet && sensor_allows_filling(&self->sensors[i], limits[LIMIT_CKPA]);
        valves = (uint16_t)(valves << 2 | (outlet || vent) << 1 | inlet);
    }
    self->valves = valves;
    /* The gate opens only for filling, so an inlet that sticks open mostly gets no water. */
    uint32_t gate = valves & ~OUTPUT_OUTLETS ? OUTPUT_GATE : 0;
    return valves | gate | (self->is_armed ? OUTPUT_PUMP : 0);
}
