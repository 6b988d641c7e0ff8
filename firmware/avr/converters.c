/* Pressure samples, from one ADS1115 for each module or from the on-chip converter. */
#include "board.h"

enum { FIRST_ADDRESS = 0x48, CONVERSION_REGISTER = 0, CONFIG_REGISTER = 1 };
/* Start one conversion of an input against ground, over 4.096 V; 860 a second, no comparator. */
enum { CONFIG_HIGH = 0x80 | 0x40 | 0x02 | 0x01, INPUT_SHIFT = 4, CONFIG_LOW = 0xE0 | 0x03 };
enum { MODULES = MAX_CHAMBERS / 2, OVERSAMPLING = 4 };

void converters_init(void)
{
    i2c_init();
    ADCSRA = _BV(ADEN) | _BV(ADPS2) | _BV(ADPS1) | _BV(ADPS0); /* 125 kHz; ten bits need <= 200 */
}

/* Collects the conversion that began 4 ms ago, and starts the module's other one. A conversion
 * takes 1.3 ms at most. Read any sooner, it would give the other chamber's pressure. */
static uint16_t from_ads1115(uint8_t chamber)
{
    static bool is_converting[MAX_CHAMBERS];
    uint8_t address = FIRST_ADDRESS + chamber / 2, other = chamber ^ 1;
    uint16_t code;
    bool is_read = is_converting[chamber] &&
                   i2c_write(address, (uint8_t[]){CONVERSION_REGISTER}, 1) &&
                   i2c_read_word(address, &code);
    /* The left chamber is on input 1, and the right on input 0. */
    uint8_t start[] = {CONFIG_REGISTER, CONFIG_HIGH | (other % 2 == 0) << INPUT_SHIFT, CONFIG_LOW};
    is_converting[other] = i2c_write(address, start, sizeof start);
    if (!is_read)
        return NO_SAMPLE;
    return code > INT16_MAX ? 0 : code + code / 4; /* signed, at 0.125 mV a step */
}

static uint16_t from_chip(uint8_t chamber)
{
    uint16_t sum = 0;
    ADMUX = _BV(REFS0) | chamber;
    for (uint8_t i = 0; i < OVERSAMPLING; i++) {
        ADCSRA |= _BV(ADSC);
        loop_until_bit_is_clear(ADCSRA, ADSC);
        sum += ADC;
    }
    /* The converter rounds down, so add half a step to each conversion. */
    return (sum + OVERSAMPLING / 2) * 50000UL / (1024 * OVERSAMPLING);
}

void converters_poll(firmware *core)
{
    static uint8_t turn;
    const uint16_t *limits = core->arm.settings.limits;
    turn = (turn + 1) % MAX_CHAMBERS;
    uint8_t chamber = turn % MODULES * 2 + turn / MODULES;
    bool is_on_chip = limits[SENSOR] == SENSOR_ON_CHIP;
    if (chamber < limits[CHAMBERS])
        firmware_sample(core, chamber, is_on_chip ? from_chip(chamber) : from_ads1115(chamber));
}
