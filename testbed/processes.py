"""Background processes that log to a file, and waiting for what they bring about."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

_handed_out: set[int] = set()


def free_port() -> int:
    """A free loopback port that no earlier call returned, since its taker may not have bound it yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port: int = listener.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def wait_for[T](probe: Callable[[], T | None], what: str, timeout: float = 30) -> T:
    """Polls until `probe` gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.05)
    return found


class Process:
    """A command that can be started, stopped and started again."""

    def __init__(self, command: Sequence[str], log_file: Path, env: Mapping[str, str] | None = None) -> None:
        self.command = list(command)
        self.log_file = log_file
        self._env = {**os.environ, **(env or {})}
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._child is not None, "not running"
        return self._child.pid

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def start(self) -> None:
        with self.log_file.open("ab") as log:
            self._child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._env
            )

    def wait_until(self, ready: Callable[[], bool], timeout: float = 60) -> None:
        """Waits for `ready`, which may fail to connect meanwhile. An early exit is reported with the log."""

        def probe() -> bool:
            if self._child is None or self._child.poll() is not None:
                raise ChildProcessError("it exited")
            try:
                return ready()
            except OSError:
                return False

        try:
            wait_for(probe, "it to be ready", timeout)
        except (ChildProcessError, TimeoutError) as error:
            raise RuntimeError(f"{self.log_file.stem}: {error}\n{self.log()[-4000:]}") from None

    def stop(self, grace: float = 30) -> int | None:
        """SIGTERM, then SIGKILL after `grace` seconds. Returns the exit status, if it was running."""
        child, self._child = self._child, None
        if child is None:
            return None
        if grace:
            child.terminate()
        try:
            return child.wait(grace)
        except subprocess.TimeoutExpired:
            child.kill()
            return child.wait()

    def kill(self) -> None:
        self.stop(grace=0)
