/* The portable firmware, as a board sees it: bytes and samples in, bytes and outputs out.
 * docs/protocol.md describes the lines.
 */
#ifndef FW_PROTOCOL_H
#define FW_PROTOCOL_H

#include "words.h"

enum { LONGEST_LINE = 120 };
#define NO_SAMPLE UINT16_MAX

typedef struct {
    safety arm;
    reply out;
    char line[LONGEST_LINE + 1];
    uint8_t length; /* past LONGEST_LINE, the line is being discarded */
    uint8_t most_chambers, reset_cause;
    bool has_session;
    uint16_t sequence, bad_lines;
    const ROM char *verdict; /* on the last command, to repeat if it is repeated */
    uint8_t stored[STORED_BYTES], unstored; /* the last `unstored` bytes are yet to be written */
} firmware;

/* `self` starts zeroed, except that `stored` holds the EEPROM's content. */
void firmware_init(firmware *self, const uint16_t *default_limits, uint8_t most_chambers,
                   uint8_t reset_cause);
void firmware_receive(firmware *self, uint8_t byte);
/* `raw` is in tenths of a mV, or NO_SAMPLE. */
void firmware_sample(firmware *self, uint8_t chamber, uint16_t raw);
/* The address in `stored` that the board must write to EEPROM now, or -1. */
int8_t firmware_next_to_store(firmware *self);

#endif
