/* One chamber's pressure: filtered, and watched for the ways in which it can mislead. */
#ifndef FW_SENSOR_H
#define FW_SENSOR_H

#include "settings.h"

/* controller/link/faults.py explains each, in this order. */
typedef enum {
    FAULT_NONE,
    FAULT_EMERGENCY_STOP,
    FAULT_HOST_SILENT,
    FAULT_SETTINGS,
    FAULT_OVERPRESSURE, /* from here on, a fault names a chamber */
    FAULT_SENSOR_DEAD,
    FAULT_SENSOR_STUCK,
    FAULT_NO_RISE,
    FAULT_BURST,
} fault;

enum { WINDOW = 5 };
/* Below the limit. The controller stops filling at 1 kPa below, and vents at 0.65. */
enum { SHUT_BELOW_CKPA = 60, VENT_BELOW_CKPA = 40, VENT_TO_CKPA = 80, TRIP_BELOW_CKPA = 15 };

typedef struct {
    uint16_t window[WINDOW]; /* the latest samples */
    uint8_t count, next, age_ms;
    uint16_t ckpa; /* their median; 0 until there is one */
    uint8_t glitch_samples; /* for so many more, a glitch is reported */

    /* Since the sample last changed at all: */
    uint16_t frozen_fill_ms, frozen_partner_ckpa;
    /* Filling that no move of the pressure has explained, and where it last moved to: */
    uint16_t unseen_fill_ms, unseen_from_ckpa;
    /* Since the pressure last rose: */
    uint16_t flat_quarter_ms, flat_ckpa, flat_partner_ckpa;
    /* The recent peak, which sinks slowly, and the time for which it ignores a fall: */
    uint16_t peak_ckpa, draining_ms;
    uint8_t sink_ms;
} sensor;

/* A failed reading is a sample of 0. */
void sensor_sample(sensor *self, uint16_t ckpa);
/* Called each ms, with the chamber's valves and the pressure of the other side of its module.
 * `wants_inlet` is the host's wish, and `inlet` the fact. */
fault sensor_watch(sensor *self, const uint16_t *limits, bool wants_inlet, bool inlet, bool outlet,
                   uint16_t partner_ckpa);
/* A sensor behind a blocked tube keeps its noise. So filling that has not shown in the reading may
 * go on only while it cannot have reached the limit. */
bool sensor_allows_filling(const sensor *self, uint16_t limit_ckpa);
/* Forgets the evidence for a fault, but not the pressure. */
void sensor_forgive(sensor *self);

#endif
