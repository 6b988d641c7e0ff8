/* Outgoing text. It never blocks: a line that does not fit is dropped whole. */
#ifndef FW_REPLY_H
#define FW_REPLY_H

#include <stdbool.h>
#include <stdint.h>

#include "rom.h"

typedef struct {
    volatile char ring[256]; /* an interrupt may empty it; the indices wrap by themselves */
    volatile uint8_t sent, finished;
    uint8_t written;
    bool has_overflowed;
} reply;

void reply_char(reply *self, char c);
void reply_text(reply *self, const ROM char *text);
void reply_number(reply *self, uint16_t number);
/* Writes 8 hexadecimal digits. */
void reply_format_crc(uint32_t crc, char *digits);
/* Ends a line for a person. */
void reply_end(reply *self);
/* Ends a line for a program, with its CRC. */
void reply_seal(reply *self);
/* The next byte to send, or -1. */
int16_t reply_next(reply *self);

#endif
