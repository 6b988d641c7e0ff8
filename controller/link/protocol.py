"""The board's lines and the numbers in them, as docs/protocol.md describes."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from controller.config import Setup
from controller.link.faults import Fault

VERSION = 2
RESET_CAUSES = ("unknown", "power-on", "external", "brown-out", "watchdog")
_LINE = re.compile(rb"((\d{1,5}) ([a-z]+)((?: \d{1,5})*))\*([0-9a-f]{8})$")


class Message(NamedTuple):
    """A command and its arguments, or a reply's verdict and its fields."""

    sequence: int
    word: str
    numbers: tuple[int, ...] = ()


def encode(message: Message) -> bytes:
    body = " ".join(map(str, [message.sequence, message.word, *message.numbers])).encode()
    # The first newline ends whatever noise came before.
    return b"\n%s*%08x\n" % (body, zlib.crc32(body))


def decode(line: bytes) -> Message | None:
    match = _LINE.search(line.strip())  # noise may come first
    if not match or zlib.crc32(match[1]) != int(match[5], 16):
        return None
    return Message(int(match[2]), match[3].decode(), tuple(map(int, match[4].split())))


class Limits(NamedTuple):
    """As in firmware/core/settings.h. Pressures are in hundredths of a kPa."""

    chambers: int
    sensor: int
    limit_ckpa: int
    low_ckpa: int
    high_ckpa: int
    period_ms: int
    min_pulse_ms: int

    @classmethod
    def of(cls, setup: Setup) -> "Limits":
        rig = setup.rig
        pressures = (max(1000, round(100 * kpa)) for kpa in (rig.max_kpa, *rig.plausible_kpa))
        times = (round(1000 * seconds) for seconds in (rig.period_s, rig.min_pulse_s))
        return cls(rig.chambers, int(setup.board.sensor == "on-chip"), *pressures, *times)


@dataclass(frozen=True)
class About:
    firmware_version: int
    reset_cause: str
    bad_lines: int
    unstored_bytes: int
    raw_at_100_kpa: int
    ckpa_per_volt: int
    limits: Limits

    @classmethod
    def parse(cls, numbers: Sequence[int]) -> "About":
        _, version, cause, bad_lines, unstored, raw, slope, *limits = numbers
        return cls(version, RESET_CAUSES[cause], bad_lines, unstored, raw, slope, Limits(*limits))


@dataclass(frozen=True)
class State:
    board_ms: int
    is_armed: bool
    fault: Fault | None
    valves: int  # a bit for each that is open
    glitches: int  # a bit for each sensor with a wild sample in the last second
    kpa: tuple[float, ...]  # NaN where there is no reading

    @classmethod
    def parse(cls, numbers: Sequence[int]) -> "State":
        board_ms, is_armed, code, chamber, valves, glitches, *pressures = numbers
        kpa = tuple(ckpa / 100 if ckpa else float("nan") for ckpa in pressures)
        return cls(board_ms, bool(is_armed), Fault.parse(code, chamber), valves, glitches, kpa)

    def __str__(self) -> str:
        if self.fault:
            return f"disarmed, fault: {self.fault}"
        return "armed" if self.is_armed else "disarmed"
