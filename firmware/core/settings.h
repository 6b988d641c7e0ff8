/* The limits and the sensors' calibration, and their image in EEPROM.
 *
 * Pressures are in hundredths of a kPa (ckpa), and sensor voltages in tenths of a mV (raw).
 */
#ifndef FW_SETTINGS_H
#define FW_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_CHAMBERS = 8 };
enum { SENSOR_ADS1115, SENSOR_ON_CHIP };

/* The order of `limits`, in EEPROM and on the wire. LOW to HIGH is the plausible range. */
enum { CHAMBERS, SENSOR, LIMIT_CKPA, LOW_CKPA, HIGH_CKPA, PERIOD_MS, MIN_PULSE_MS, LIMIT_COUNT };

typedef struct {
    uint16_t raw_at_100_kpa, ckpa_per_volt;
} calibration;

typedef struct {
    uint16_t limits[LIMIT_COUNT];
    calibration calibrations[MAX_CHAMBERS];
} settings;

/* The format's version, the settings as little-endian words, and a CRC of both. */
enum { STORED_BYTES = 1 + 2 * (LIMIT_COUNT + 2 * MAX_CHAMBERS) + 4 };

void settings_default(settings *to, const uint16_t *limits);
bool settings_are_sound(const settings *from, uint8_t most_chambers);
void settings_pack(const settings *from, uint8_t *image);
/* Blank EEPROM leaves `to` as it is. So does a damaged image, which gives false. */
bool settings_unpack(settings *to, const uint8_t *image, uint8_t most_chambers);
/* 0 if there is no such pressure. */
uint16_t settings_to_ckpa(const settings *from, uint8_t chamber, uint16_t raw);

#endif
