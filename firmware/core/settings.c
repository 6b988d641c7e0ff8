#include "settings.h"

#include <string.h>

#include "crc.h"

enum { FORMAT_VERSION = 1, CRC_AT = STORED_BYTES - 4 };

/* The image is the struct's own bytes. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(settings) == CRC_AT - 1, "");

void settings_default(settings *to, const uint16_t *limits)
{
    memcpy(to->limits, limits, sizeof to->limits);
    /* The paper's sensors: kPa = (V / 5 + 0.04) / 0.004. */
    for (uint8_t i = 0; i < MAX_CHAMBERS; i++)
        to->calibrations[i] = (calibration){18000, 5000};
}

bool settings_are_sound(const settings *from, uint8_t most_chambers)
{
    const uint16_t *limits = from->limits;
    bool sound = limits[CHAMBERS] >= 2 && limits[CHAMBERS] <= most_chambers &&
                 limits[CHAMBERS] % 2 == 0 && limits[SENSOR] <= SENSOR_ON_CHIP &&
                 limits[LOW_CKPA] >= 1000 && limits[LOW_CKPA] < limits[LIMIT_CKPA] &&
                 limits[LIMIT_CKPA] < limits[HIGH_CKPA] && limits[PERIOD_MS] >= 50 &&
                 limits[PERIOD_MS] <= 2000 && limits[MIN_PULSE_MS] <= limits[PERIOD_MS];
    for (uint8_t i = 0; i < MAX_CHAMBERS; i++)
        sound &= from->calibrations[i].ckpa_per_volt >= 100 &&
                 from->calibrations[i].ckpa_per_volt <= 30000;
    return sound;
}

void settings_pack(const settings *from, uint8_t *image)
{
    uint32_t crc = 0;
    image[0] = FORMAT_VERSION;
    memcpy(image + 1, from, sizeof *from);
    for (uint8_t i = 0; i < CRC_AT; i++)
        crc = crc_add(crc, image[i]);
    memcpy(image + CRC_AT, &crc, sizeof crc);
}

bool settings_unpack(settings *to, const uint8_t *image, uint8_t most_chambers)
{
    bool is_blank = true;
    for (uint8_t i = 0; i < STORED_BYTES; i++)
        is_blank &= image[i] == 0xFF;
    settings stored;
    uint8_t expected[STORED_BYTES];
    memcpy(&stored, image + 1, sizeof stored);
    settings_pack(&stored, expected);
    if (memcmp(image, expected, STORED_BYTES) || !settings_are_sound(&stored, most_chambers))
        return is_blank;
    *to = stored;
    return true;
}

uint16_t settings_to_ckpa(const settings *from, uint8_t chamber, uint16_t raw)
{
    const calibration *line = &from->calibrations[chamber];
    int32_t ckpa = 10000 + ((int32_t)raw - line->raw_at_100_kpa) * line->ckpa_per_volt / 10000;
    return ckpa < 0 ? 0 : ckpa > UINT16_MAX ? UINT16_MAX : (uint16_t)ckpa;
}
