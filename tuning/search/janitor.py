"""Outlives a search to remove its processes and its temporary folder, even after a SIGKILL.

It runs as a script, and acts when its standard input closes, which the search's death causes.
"""

import contextlib
import shutil
import sys

import psutil

MARK = "SOFTARM_RAY_FOLDER"  # in the environment of all that a local Ray starts


def _marked(folder: str) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(MARK) == folder:
                found.append(process)
    return found


def main(folder: str, search_pid: int) -> None:
    sys.stdin.read()
    for _ in range(10):
        if not (left := [process for process in _marked(folder) if process.pid != search_pid]):
            break
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(left, timeout=0.1)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
