"""The worker in a child process.

In a thread, its kernels and its garbage collection would hold the GIL against the event loop.
"""

import asyncio
import logging
import os
import pickle
import signal
import sys
from asyncio.subprocess import PIPE, STDOUT, Process
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from liftstream.config import Config
from liftstream.errors import LiftstreamError

log = logging.getLogger("liftstream")

_SCRIPT = Path(__file__).with_name("child.py")  # run by its path, it need not import Faust
_LONGEST_LINE = 2**24


class WorkerProcess:
    def __init__(self, process: Process) -> None:
        self._process = process

    @classmethod
    async def start(cls, config: Config) -> Self:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-u", _SCRIPT),
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
            limit=_LONGEST_LINE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # for the app's plugins
            start_new_session=True,  # Ctrl-C is for the app, which stops its agents first
        )
        assert process.stdin is not None
        process.stdin.write(pickle.dumps(config))
        return cls(process)

    def stop(self) -> None:
        """Makes the worker commit what it has read and end."""
        with suppress(ProcessLookupError):
            self._process.terminate()

    async def follow(self) -> None:
        """Passes the worker's log on until it ends. Raises unless it was stopped."""
        assert self._process.stdout is not None
        message = ""
        async for line in self._process.stdout:
            level, message = _entry(line)
            log.log(level, "%s", message)
        # SIGTERM itself ends only a worker that has not begun to read.
        if (status := await self._process.wait()) not in (0, -signal.SIGTERM):
            ending = f"was killed by signal {-status}." if status < 0 else f"failed: {message}"
            raise LiftstreamError(f"liftstream's worker {ending}")


def _entry(line: bytes) -> tuple[int, str]:
    """The level and text of a line. One that is no log entry is Python's own, or a plugin's."""
    try:
        fields = msgspec.json.decode(line, type=dict)
        level, event = logging.getLevelNamesMapping()[fields.pop("level").upper()], fields["event"]
    except (msgspec.DecodeError, UnicodeDecodeError, KeyError, AttributeError):
        return logging.WARNING, line.decode(errors="replace").rstrip()
    details = (f"{k}={v}" for k, v in fields.items() if k not in ("event", "timestamp"))
    return level, " ".join([str(event), *details])
