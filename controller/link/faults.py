"""What the firmware's faults mean, and how to mend them."""

from dataclasses import dataclass

# In the order of `fault` in firmware/core/sensor.h, from 1.
REMEDIES = {
    "emergency stop": "The stop is pressed, or its wire is open. Release it.",
    "host went silent": (
        "The board heard nothing for 0.75 s while armed. Check the USB cable, and whether the "
        "computer froze."
    ),
    "stored settings are damaged": (
        "The board now runs on the limits that it was flashed with. Use `configure` in the "
        "console, then `calibrate` each sensor."
    ),
    "overpressure": (
        "The pressure rose to the limit though the board had shut the inlet and opened the "
        "outlet. Look for an inlet stuck open, a blocked outlet, or swapped wiring."
    ),
    "dead sensor": (
        "The reading is missing or implausible. Check the sensor's supply and wires, the I2C "
        "bus, and the converter's address."
    ),
    "stuck sensor": (
        "The reading stood perfectly still while the pressure should have changed. Check the "
        "sensor and its converter."
    ),
    "filling with no rise": (
        "Five seconds of filling raised nothing. Check the pump, the gate, the inlet, the "
        "sensor's tube and for leaks, then use `test` in the console."
    ),
    "burst or leak": (
        "The pressure fell fast with the outlet shut. Look at the chamber and its fittings "
        "before filling it again."
    ),
}
FIRST_WITH_CHAMBER = 4


@dataclass(frozen=True)
class Fault:
    name: str
    chamber: str | None

    @classmethod
    def parse(cls, code: int, chamber: int) -> "Fault | None":
        if code == 0:
            return None
        where = f"M{chamber // 2 + 1}-P{'LR'[chamber % 2]}" if code >= FIRST_WITH_CHAMBER else None
        return cls(list(REMEDIES)[code - 1], where)

    def __str__(self) -> str:
        return f"{self.name} in {self.chamber}" if self.chamber else self.name

    def explain(self) -> str:
        return f"{self}. {REMEDIES[self.name]} Then run `softarm console clear`."
