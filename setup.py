"""Builds the native core, and the firmware's core for the virtual rig."""

from pathlib import Path

from cffi import FFI
from setuptools import setup

# No -march: the core picks its instruction set at run time. No -ffast-math: it must see NaNs.
FLAGS = ["-std=c11", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-fno-wrapv"]
# These let loops with sums and comparisons be vectorised. There are no threads, and no traps.
FLAGS += ["-fopenmp-simd", "-fno-trapping-math"]


def extension(name: str, header: Path, sources: list[Path]) -> FFI:
    folders = sorted({source.parent for source in sources})
    ffi = FFI()
    ffi.cdef("".join(line for line in header.read_text().splitlines(True) if line[0] != "#"))
    ffi.set_source(
        name,
        f'#include "{header.name}"',
        sources=sorted(map(str, sources)),
        depends=[str(file) for folder in folders for file in sorted(folder.glob("*.[ch]"))],
        include_dirs=list(map(str, folders)),
        libraries=["m"],
        extra_compile_args=[*FLAGS, "-fvisibility=hidden"],
    )
    return ffi


def core() -> FFI:
    return extension("controller._native", Path("native/softarm.h"), [*Path("native").glob("*.c")])


def firmware() -> FFI:
    virtual = Path("firmware/virtual")
    sources = [*Path("firmware/core").glob("*.c"), virtual / "host.c", virtual / "wires.c"]
    return extension("firmware._host", virtual / "board.h", sources)


if __name__ == "__main__":
    setup(
        cffi_modules=["setup.py:core", "setup.py:firmware"],
        options={"bdist_wheel": {"py_limited_api": "cp311"}},
    )
