/* The chip's I2C unit with four ADS1115 converters on it, for simavr.
 *
 * It replaces simavr's own unit, whose status codes and timing differ from the datasheet's.
 */
#ifndef FW_BUS_H
#define FW_BUS_H

#include <simavr/sim_avr.h>

#include "wires.h"

typedef struct {
    uint8_t pointer;
    uint16_t config, result, pending;
    avr_cycle_count_t ready_at;
} ads1115;

typedef struct {
    wires *world;
    ads1115 converters[4], *chosen;
    int is_started, is_reading, bytes, clock_pulses, is_clock_low;
    uint8_t status;
} bus;

void bus_attach(bus *self, avr_t *avr, wires *world);
/* Follows SCL while the firmware drives it by hand. */
void bus_watch_clock(bus *self, int is_low);

#endif
