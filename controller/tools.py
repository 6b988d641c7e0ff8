"""Runs the system's programs."""

import shutil
import subprocess
from collections.abc import Sequence

from controller.errors import UserError


def require(program: str, packages: str) -> str:
    if not shutil.which(program):
        raise UserError(f"{program} is not installed. Run: sudo apt install {packages}")
    return program


def run(command: Sequence[object], advice: str = "") -> str:
    """Returns the output. A failure becomes an error with the program's last words."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        words = "\n".join((done.stderr or done.stdout).strip().splitlines()[-6:])
        raise UserError(f"{command[0]} failed:\n{words}\n{advice}".strip())
    return done.stdout
