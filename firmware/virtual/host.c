/* The portable core on this computer, paced like the real board. */
#include <stdlib.h>
#include <string.h>

#include "protocol.h"
#include "wires.h"

struct board {
    wires *world;
    uint16_t limits[LIMIT_COUNT];
    firmware core;
    double line_ms; /* what is left of the serial line's time */
};

static void boot(board *self, uint8_t cause)
{
    memset(&self->core, 0, sizeof self->core);
    memcpy(self->core.stored, self->world->eeprom, STORED_BYTES);
    firmware_init(&self->core, self->limits, MAX_CHAMBERS, cause);
    self->world->outputs = 0;
}

board *board_open(wires *world, const uint16_t *limits, const char *chip, const char *image)
{
    (void)chip, (void)image;
    board *self = calloc(1, sizeof *self);
    if (self) {
        self->world = world;
        memcpy(self->limits, limits, sizeof self->limits);
        boot(self, RESET_POWER);
    }
    return self;
}

void board_close(board *self) { free(self); }

void board_reset(board *self) { boot(self, RESET_BUTTON); }

static void run_one_ms(board *self)
{
    wires *world = self->world;
    firmware *core = &self->core;
    uint8_t chamber = core->arm.now_ms % MAX_CHAMBERS;
    if (chamber < core->arm.settings.limits[CHAMBERS]) {
        uint16_t raw = (uint16_t)(1e4 * wires_sample(world, chamber) + 0.5);
        firmware_sample(core, chamber, world->bus == BUS_FINE ? raw : NO_SAMPLE);
        world->bus = world->bus == BUS_HELD ? BUS_FINE : world->bus;
    }
    world->outputs = safety_tick(&core->arm, world->is_stop_pressed);
    wires_hold(world, 1);
    for (self->line_ms++; self->line_ms >= MS_PER_BYTE; self->line_ms -= MS_PER_BYTE) {
        int out = reply_next(&core->out), in = wires_receive(world);
        if (out >= 0)
            wires_send(world, (uint8_t)out);
        if (in >= 0)
            firmware_receive(core, (uint8_t)in);
    }
    int at = firmware_next_to_store(core);
    if (at >= 0)
        world->eeprom[at] = core->stored[at];
}

void board_run(board *self, int ms)
{
    memset(self->world->open_ms, 0, sizeof self->world->open_ms);
    while (ms-- > 0)
        run_one_ms(self);
}

int board_hang(board *self, int with_interrupts) { return (void)self, (void)with_interrupts, 0; }

int board_free_ram(board *self) { return (void)self, -1; }
