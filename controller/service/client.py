"""Talking to the service, on this computer or through ssh."""

import contextlib
import socket
import time
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

import msgspec

from controller.config import Setup
from controller.errors import UserError
from controller.link.protocol import Message
from controller.link.session import Statistics
from controller.service import messages
from controller.service.messages import BoardCommand, GetStatus, JobStatus, Reply, Request, Status

TIMEOUT_S, POLL_S = 10.0, 0.2


class NotRunning(UserError):
    pass


class Client:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader, self._writer = reader, writer

    def ask(self, request: Request, kind: Any = Any) -> Any:
        reply = self._exchange(request)
        if reply.error is not None:
            raise UserError(reply.error)
        try:
            return msgspec.convert(reply.result, kind)
        except msgspec.ValidationError as error:
            raise UserError(f"the service's answer is malformed: {error}.") from None

    def status(self) -> Status:
        return cast(Status, self.ask(GetStatus(), Status))

    def finish(self, number: int, on_progress: Callable[[str], object] = len) -> JobStatus:
        """Waits for a job to end."""
        while (job := self.status().job) and job.number == number:
            if job.is_over:
                return job
            on_progress(job.progress)
            self.sleep(POLL_S)
        raise UserError("another job has taken this one's place. See `softarm status`.")

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def _exchange(self, request: Request) -> Reply:
        try:
            messages.send(self._writer, request)
            return cast(Reply, messages.receive(self._reader, Reply))
        except TimeoutError:
            raise UserError("the service does not answer. See `journalctl -u softarm`.") from None
        except (EOFError, ConnectionError):
            raise UserError("the connection to the service broke off.") from None


def open_socket(setup: Setup) -> socket.socket:
    path, line = setup.service.socket, socket.socket(socket.AF_UNIX)
    line.settimeout(TIMEOUT_S)
    try:
        line.connect(path)
    except PermissionError:
        line.close()
        raise UserError(
            f"you may not use {path}. Run `sudo adduser $USER softarm`, and log in again."
        ) from None
    except (FileNotFoundError, ConnectionError):
        line.close()
        raise NotRunning(
            f"the service is not running (at {path}). Run `sudo systemctl start softarm`."
        ) from None
    return line


@contextlib.contextmanager
def connect(setup: Setup) -> Iterator[Client]:
    with open_socket(setup) as line, line.makefile("rb") as reader:
        writer = line.makefile("wb")
        try:
            yield Client(reader, writer)
        finally:
            with contextlib.suppress(OSError):
                writer.close()


def is_running(setup: Setup) -> bool:
    try:
        open_socket(setup).close()
    except NotRunning:
        return False
    return True


class ServiceChannel:
    """The console's way to the board while the service owns the port."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self.is_open, self.statistics = setup, False, Statistics()

    def open(self) -> Message:
        answer, self.is_open = self.request("about"), True
        return answer

    def close(self) -> None:
        self.is_open = False

    def request(self, word: str, *numbers: int) -> Message:
        with connect(self._setup) as client:
            command = BoardCommand(cast(Any, word), list(numbers))
            answer, self.statistics = client.ask(command, tuple[Message, Statistics])
        return cast(Message, answer)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
