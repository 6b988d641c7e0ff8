/* CRC-32, as zlib computes it. Start from 0, and feed the bytes one by one. */
#ifndef FW_CRC_H
#define FW_CRC_H

#include <stdint.h>

uint32_t crc_add(uint32_t crc, uint8_t byte);

#endif
