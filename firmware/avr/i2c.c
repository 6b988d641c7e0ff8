/* An I2C master at 400 kHz in which every wait ends. */
#include <util/delay.h>
#include <util/twi.h>

#include "board.h"

enum { PATIENCE_US = 100 }; /* a byte takes 23 */

void i2c_init(void)
{
    TWSR = 0;
    TWBR = (F_CPU / 400000 - 16) / 2;
    TWCR = _BV(TWEN);
}

static bool await(uint8_t bit, uint8_t value)
{
    for (uint8_t us = 0; us < PATIENCE_US; us++, _delay_us(0.5))
        if ((TWCR & bit) == value)
            return true;
    return false;
}

static bool step(uint8_t control, uint8_t expected)
{
    TWCR = _BV(TWINT) | _BV(TWEN) | control;
    return await(_BV(TWINT), _BV(TWINT)) && TW_STATUS == expected;
}

static bool send(uint8_t byte, uint8_t expected)
{
    TWDR = byte;
    return step(0, expected);
}

static void pull_low(uint8_t bit)
{
    I2C_DDR |= _BV(bit);
    _delay_us(5);
    I2C_DDR &= ~_BV(bit);
    _delay_us(5);
}

/* A converter that lost a clock edge holds SDA low until it gets up to nine more. */
static void recover(void)
{
    TWCR = 0;
    for (uint8_t i = 0; i < 9; i++)
        pull_low(SCL_BIT);
    pull_low(SDA_BIT); /* a start, then a stop */
    i2c_init();
}

static bool finish(bool is_fine)
{
    if (is_fine)
        TWCR = _BV(TWINT) | _BV(TWEN) | _BV(TWSTO);
    if (is_fine && await(_BV(TWSTO), 0))
        return true;
    recover();
    return false;
}

bool i2c_write(uint8_t address, const uint8_t *bytes, uint8_t count)
{
    bool is_fine = step(_BV(TWSTA), TW_START) && send(address << 1 | TW_WRITE, TW_MT_SLA_ACK);
    while (is_fine && count--)
        is_fine = send(*bytes++, TW_MT_DATA_ACK);
    return finish(is_fine);
}

bool i2c_read_word(uint8_t address, uint16_t *word)
{
    bool is_fine = step(_BV(TWSTA), TW_START) && send(address << 1 | TW_READ, TW_MR_SLA_ACK) &&
                   step(_BV(TWEA), TW_MR_DATA_ACK);
    *word = (uint16_t)TWDR << 8;
    is_fine = is_fine && step(0, TW_MR_DATA_NACK);
    *word |= TWDR;
    return finish(is_fine);
}
