"""Builds the native core as the extension controller._native."""

from pathlib import Path

from cffi import FFI
from setuptools import setup

NATIVE = Path("native")
# No -march: the core picks its instruction set at run time. No -ffast-math: it must see NaNs.
FLAGS = ["-std=c11", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-fno-wrapv"]


def core() -> FFI:
    header = (NATIVE / "softarm.h").read_text().splitlines()
    ffi = FFI()
    ffi.cdef("\n".join(line for line in header if not line.startswith("#")))
    ffi.set_source(
        "controller._native",
        '#include "softarm.h"',
        sources=sorted(map(str, NATIVE.glob("*.c"))),
        depends=sorted(map(str, NATIVE.glob("*.[ch]"))),
        include_dirs=[str(NATIVE)],
        libraries=["m"],
        extra_compile_args=[*FLAGS, "-fvisibility=hidden"],
    )
    return ffi


if __name__ == "__main__":
    setup(cffi_modules=["setup.py:core"], options={"bdist_wheel": {"py_limited_api": "cp311"}})
