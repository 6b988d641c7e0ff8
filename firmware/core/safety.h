/* Decides every output. Nothing else in the firmware can open a valve or run the pump. */
#ifndef FW_SAFETY_H
#define FW_SAFETY_H

#include "sensor.h"

/* Bit 2c of the outputs is chamber c's inlet, and bit 2c + 1 its outlet. */
#define OUTPUT_PUMP (1UL << 16)
#define OUTPUT_GATE (1UL << 17)
#define OUTPUT_OUTLETS 0xAAAAUL

enum { HOST_SILENT_MS = 750 };

typedef struct {
    settings settings;
    sensor sensors[MAX_CHAMBERS];
    uint16_t pulse_ms[2 * MAX_CHAMBERS]; /* what is left of each valve's pulse */
    bool is_venting[MAX_CHAMBERS];
    uint16_t valves; /* as last decided */
    uint16_t now_ms, silent_ms;
    bool is_armed, is_stop_pressed;
    uint8_t fault, fault_chamber; /* the first since the last clearing */
} safety;

/* Called each ms. Returns the outputs. */
uint32_t safety_tick(safety *self, bool is_stop_pressed);
/* Refuses under a fault, and until every sensor has a reading. */
bool safety_arm(safety *self);
void safety_disarm(safety *self);
/* Replaces every valve's pulse. Refuses while disarmed. */
bool safety_pulse(safety *self, const uint16_t *ms);
void safety_latch(safety *self, fault cause, uint8_t chamber);
/* A cause that persists latches again at the next tick, before any output. */
void safety_clear(safety *self);

#endif
