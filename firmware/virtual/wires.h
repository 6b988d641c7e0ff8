/* What both kinds of virtual board do with their wires. */
#ifndef FW_WIRES_H
#define FW_WIRES_H

#include "board.h"

#define MS_PER_BYTE (10 * 1000.0 / 115200)

double wires_sample(wires *world, int chamber);
/* The outputs were as they are for this long. */
void wires_hold(wires *world, double ms);
/* The next byte for the board, or -1. */
int wires_receive(wires *world);
void wires_send(wires *world, uint8_t byte);

#endif
