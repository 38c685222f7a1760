"""A contestant's process, which answers each line with a line of JSON."""

import contextlib
import json
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from typing import Any

Message = dict[str, Any]


class Contestant:
    """A process that is started again if it dies, and killed if it takes too long to answer."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str], patience: float) -> None:
        self.command, self.env, self.patience = command, {**os.environ, **env}, patience
        self.process: subprocess.Popen[str] | None = None

    def start(self) -> Message:
        """Starts the process and returns its first line."""
        self.process = subprocess.Popen(
            self.command, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        return self._read()

    def ask(self, line: str) -> Message:
        """Returns the answer to a line. If there is none, the key "error" says why."""
        if self.process is None and "error" in (greeting := self.start()):
            return greeting
        assert self.process and self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # the read reports it
            print(line, file=self.process.stdin, flush=True)
        return self._read()

    def close(self) -> int:
        """Ends the process and returns its exit status."""
        process, self.process = self.process, None
        if process is None:
            return 0
        process.kill()  # it has nothing to save, and the peers take seconds to shut down
        process.communicate()
        return process.returncode

    def _read(self) -> Message:
        assert self.process and self.process.stdout
        watchdog = threading.Timer(self.patience, self.process.kill)
        watchdog.daemon = True
        watchdog.start()
        line = self.process.stdout.readline()
        if line:
            watchdog.cancel()
            return dict(json.loads(line))
        self.process.wait()  # for its own status
        watchdog.cancel()
        return {"error": f"its process ended with status {self.close()}"}
