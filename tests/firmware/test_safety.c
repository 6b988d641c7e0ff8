/* The portable core under sanitizers: fuzzed lines, and the safety rules over arbitrary histories.
 * The rules are restated here from the outside, in terms of bytes, samples and outputs.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "crc.h"
#include "protocol.h"

#define CHECK(condition)                                                                         \
    ((condition) ? (void)0 : (printf("%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))

enum { COUNT = 4, LIMIT = 11800, PERIOD = 500, INLETS = 0x5555 };
static const uint16_t LIMITS[] = {COUNT, SENSOR_ADS1115, LIMIT, 9175, 16000, PERIOD, 20};

static firmware fw;
static uint16_t sequence;
static uint64_t seed = 1;
static char said[512];

static int below(int count)
{
    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (int)((seed >> 33) % (uint64_t)count);
}

static void feed(const char *bytes, int length)
{
    int count = 0;
    for (int i = 0; i < length; i++)
        firmware_receive(&fw, (uint8_t)bytes[i]);
    for (int16_t byte; (byte = reply_next(&fw.out)) >= 0;)
        said[count++] = (char)byte;
    said[count] = '\0';
}

static bool type(const char *text, const char *expected)
{
    feed(text, (int)strlen(text));
    return strstr(said, expected);
}

static int seal(char *line, uint16_t number, const char *body)
{
    int length = sprintf(line, "%u %s", number, body);
    uint32_t crc = 0;
    for (int i = 0; i < length; i++)
        crc = crc_add(crc, (uint8_t)line[i]);
    return length + sprintf(line + length, "*%08lx\n", (unsigned long)crc);
}

static bool command(const char *body, const char *expected)
{
    char line[256];
    seal(line, ++sequence, body);
    return type(line, expected);
}

static const char *timed(const char *verb, int ahead_ms, const char *rest)
{
    static char body[200];
    sprintf(body, "%s %u%s", verb, (uint16_t)(fw.arm.now_ms + ahead_ms), rest);
    return body;
}

static uint16_t raw_of(int ckpa) { return (uint16_t)(18000 + 2 * (ckpa - 10000)); }

static uint32_t idle(int ms, bool is_stop_pressed)
{
    uint32_t seen = 0;
    while (ms--) {
        firmware_sample(&fw, fw.arm.now_ms % COUNT, raw_of(10000 + below(3)));
        seen |= safety_tick(&fw.arm, is_stop_pressed);
    }
    return seen;
}

static void boot(const uint8_t *eeprom)
{
    uint8_t content[STORED_BYTES];
    eeprom ? memcpy(content, eeprom, sizeof content) : memset(content, 0xFF, sizeof content);
    memset(&fw, 0, sizeof fw);
    memcpy(fw.stored, content, sizeof content);
    firmware_init(&fw, LIMITS, MAX_CHAMBERS, (uint8_t)below(5));
    CHECK(command("read", "stale") && command("hello", " ok "));
    CHECK(command(timed("arm", 50, ""), "disarmed") && idle(30, false) == 0);
}

static void test_fuzzed_lines(void)
{
    boot(NULL);
    for (int round = 0; round < 1000000; round++) {
        if (round % 100 == 0)
            CHECK(command(timed("arm", 50, ""), " ok "));
        char good[256], line[300];
        int length = seal(good, sequence + 1, timed("pulse", 50, " 500 0 500 0 500 500 0 500"));
        memcpy(line, good, length--);
        if (round % 4 == 0) {
            for (int i = length = below(280); i--;)
                line[i] = (char)(round % 8 ? below(256) : "0123456789 *pulse"[below(17)]);
        } else {
            /* Changed, lost and added bytes, past the first and before the last. */
            for (int edits = 1 + below(4); edits--;) {
                int at = 1 + below(length - 2), kind = below(3);
                if (kind == 1)
                    memmove(line + at, line + at + 1, --length - at);
                if (kind == 2)
                    memmove(line + at + 1, line + at, length++ - at);
                if (kind != 1)
                    line[at] = (char)(below(2) ? '0' + below(10) : 14 + below(113));
            }
            if (!memcmp(line, good, length + 1) || !memcmp(line, good, length))
                continue; /* the edits cancelled out, or cut off only the end */
        }
        line[length] = '\n';
        feed(line, length + 1);
        CHECK((idle(1, false) & ~OUTPUT_PUMP) == 0);
    }
}

/* The middle one of the last five. */
static int believed(const int *samples)
{
    for (int i = 0;; i++) {
        int lower = 0, higher = 0;
        for (int j = 0; j < 5; j++)
            lower += samples[j] < samples[i], higher += samples[j] > samples[i];
        if (lower <= 2 && higher <= 2)
            return samples[i];
    }
}

static void random_command(int *since_pulse, int *since_heard)
{
    static const char *const OTHERS[] = {"read", "clear", "clear", "about 3", "stop", "hello", "x 1",
                                         "limits 4 0 15000 9175 16000 2000 0", "sensor 0 30000 100"};
    char pulses[100] = "";
    for (int i = 0; i < 2 * COUNT; i++)
        sprintf(pulses + strlen(pulses), " %d", below(2) * (below(2) ? 65535 : below(600)));
    int kind = below(10), ahead = below(8) ? below(200) : -1 - below(30000);
    *since_heard = 0;
    if (kind < 5 && command(timed("pulse", ahead, pulses), " ok "))
        *since_pulse = 0, CHECK(ahead >= 0);
    else if (kind >= 5 && kind < 8)
        command(timed("arm", ahead, ""), "");
    else if (kind >= 8)
        command(OTHERS[below(fw.arm.is_stop_pressed ? 7 : 9)], "");
}

static void test_history(int *faults_seen)
{
    int true_ckpa[COUNT], samples[COUNT][5], trend[COUNT] = {0}, mode[COUNT] = {0};
    int since_pulse = 9999, since_heard = 0, talk = 5 + below(300), stop_ms = 0;
    int failure = below(5); /* none, frozen, unreadable, absent, or bursting */
    boot(NULL);
    for (int c = 0; c < COUNT; c++) {
        true_ckpa[c] = 10000 + below(1800);
        for (int i = 0; i < 5; i++)
            firmware_sample(&fw, c, raw_of(samples[c][i] = true_ckpa[c]));
    }
    for (int ms = 0; ms < 20000; ms++, since_pulse++, since_heard++) {
        int c = ms % 8, first_fault = fw.arm.fault;
        if (c < COUNT) {
            if (below(400) == 0)
                trend[c] = below(3) - 1, mode[c] = below(3) ? 0 : failure;
            true_ckpa[c] += below(2) * trend[c] - (mode[c] == 4 && true_ckpa[c] > 9900) * 20;
            int sample = mode[c] == 1 ? samples[c][0] : mode[c] == 2 ? 0 : true_ckpa[c] + below(3);
            sample = below(200) ? sample : 1000 + below(20000);
            if (mode[c] != 3) {
                memmove(samples[c] + 1, samples[c], 4 * sizeof(int));
                firmware_sample(&fw, c, (samples[c][0] = sample) ? raw_of(sample) : NO_SAMPLE);
            }
        }
        if (below(talk) == 0) {
            bool was_armed = fw.arm.is_armed;
            random_command(&since_pulse, &since_heard);
            CHECK(!(first_fault && !was_armed && fw.arm.is_armed));
            first_fault = fw.arm.fault;
        }
        stop_ms = below(9000) ? stop_ms - (stop_ms > 0) : 1 + below(300);
        uint32_t outputs = safety_tick(&fw.arm, stop_ms > 0);

        bool is_filling = outputs & (INLETS | OUTPUT_PUMP | OUTPUT_GATE);
        CHECK(!is_filling || (!stop_ms && !fw.arm.fault && since_heard < 1000));
        CHECK(!(outputs & INLETS) || since_pulse < PERIOD);
        CHECK(!first_fault || fw.arm.fault == first_fault);
        CHECK(!memcmp(fw.arm.settings.limits, LIMITS, sizeof LIMITS) && !fw.unstored);
        for (c = 0; c < COUNT; c++) {
            int ckpa = believed(samples[c]);
            CHECK(!is_filling || (ckpa > 9000 && ckpa < LIMIT));
            CHECK(ckpa < LIMIT - 50 || !(outputs >> 2 * c & 1));
            CHECK(ckpa < LIMIT - 30 || outputs >> (2 * c + 1) & 1 || fw.arm.sensors[c].count < 5);
        }
        faults_seen[fw.arm.fault]++;
        if (below(3000) == 0)
            CHECK(type("status\r", fw.arm.fault ? "fault: " : "armed"));
    }
}

static void test_repeats_and_pulse_lengths(void)
{
    char line[256];
    int open_ms[3] = {0};
    boot(NULL);
    CHECK(command(timed("arm", 50, ""), " ok "));
    seal(line, ++sequence, timed("pulse", 900, " 137 0 19 0 9999 0 0 0"));
    for (int ms = 0; ms < 700; ms++) {
        if (ms % 100 == 0)
            CHECK(type(line, ms < 300 ? " ok " : "stale"));
        if (ms == 250)
            CHECK(command("read", " ok "));
        uint32_t outputs = idle(1, false);
        for (int i = 0; i < 3; i++)
            open_ms[i] += outputs >> 2 * i & 1;
    }
    CHECK(open_ms[0] == 137 && open_ms[1] == 0 && open_ms[2] == PERIOD);
}

static void test_settings(void)
{
    uint8_t eeprom[STORED_BYTES] = {0};
    boot(NULL);
    CHECK(command("sensor 1 17000 5000", "locked"));
    idle(1, true);
    CHECK(command("limits 4 0 11800 9175 11700 500 20", "invalid"));
    CHECK(command("sensor 8 1 5000", "invalid") && command("sensor 1 17000 5000", " ok "));
    CHECK(command("limits 4 0 11500 9175 16000 500 20", " ok "));
    for (int at; (at = firmware_next_to_store(&fw)) >= 0;)
        eeprom[at] = fw.stored[at];
    boot(eeprom);
    CHECK(command("about 1", " 17000 5000 4 0 11500 ") && type("status\n", "M1-PR 105.0"));
    for (int bit = 0; bit < 8 * STORED_BYTES; bit++) {
        eeprom[bit / 8] ^= 1 << bit % 8;
        boot(eeprom);
        CHECK(type("status\n", "settings are damaged") && command("about", " 11800 "));
        eeprom[bit / 8] ^= 1 << bit % 8;
    }
}

static void test_a_person(void)
{
    boot(NULL);
    CHECK(command(timed("arm", 50, ""), " ok ") && type("  Status \r\n", "armed\r\nkPa: M1-PL 100.0"));
    CHECK(type("arm\r", "Type help") && type("pulse 0 9 9 9 9 9 9 9 9\n", "Type help"));
    CHECK(type("HELP\r", "status") && type("stx\bop\r", "disarmed") && idle(5, false) == 0);
    /* More than the ring holds: whole lines are dropped, never parts. */
    CHECK(type("help\rhelp\rhelp\rhelp\r", "stop") && !strcmp(said + strlen(said) - 2, "\r\n"));
    CHECK(command("read 65536", "Type help") && command("read x", "Type help"));
    CHECK(command("read!", "Type help") && type("x*8cdc1683\n", "Type help"));
}

static void test_filling_with_no_rise(void)
{
    boot(NULL);
    CHECK(command(timed("arm", 50, ""), " ok "));
    int periods = 0;
    while (command(timed("pulse", 50, " 0 0 0 0 500 0 0 0"), " ok ") && ++periods < 99)
        idle(PERIOD, false);
    CHECK(periods == 11 && type("status\r", "no rise in M2-PL"));
}

int main(void)
{
    int faults_seen[FAULT_BURST + 1] = {0};
    test_a_person();
    test_repeats_and_pulse_lengths();
    test_settings();
    test_filling_with_no_rise();
    for (int round = 0; round < 200; round++)
        test_history(faults_seen);
    for (int cause = 0; cause <= FAULT_BURST; cause++)
        CHECK(faults_seen[cause] || cause == FAULT_SETTINGS || cause == FAULT_NO_RISE);
    test_fuzzed_lines();
    puts("firmware: the safety rules hold");
    return 0;
}
