#include "reply.h"

#include "crc.h"

void reply_char(reply *self, char c)
{
    if ((uint8_t)(self->written + 1) == self->sent)
        self->has_overflowed = true;
    else
        self->ring[self->written++] = c;
}

void reply_text(reply *self, const ROM char *text)
{
    while (*text)
        reply_char(self, *text++);
}

void reply_number(reply *self, uint16_t number)
{
    if (number >= 10)
        reply_number(self, number / 10);
    reply_char(self, (char)('0' + number % 10));
}

void reply_format_crc(uint32_t crc, char *digits)
{
    for (uint8_t i = 8; i--; crc >>= 4)
        digits[i] = TEXT("0123456789abcdef")[crc & 15];
}

void reply_end(reply *self)
{
    reply_text(self, TEXT("\r\n"));
    if (self->has_overflowed)
        self->written = self->finished;
    self->finished = self->written, self->has_overflowed = false;
}

void reply_seal(reply *self)
{
    uint32_t crc = 0;
    for (uint8_t at = self->finished; at != self->written; at++)
        crc = crc_add(crc, (uint8_t)self->ring[at]);
    char digits[8];
    reply_format_crc(crc, digits);
    reply_char(self, '*');
    for (uint8_t i = 0; i < 8; i++)
        reply_char(self, digits[i]);
    reply_end(self);
}

int16_t reply_next(reply *self)
{
    return self->sent == self->finished ? -1 : (uint8_t)self->ring[self->sent++];
}
