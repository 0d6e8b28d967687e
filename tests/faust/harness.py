"""Runs the real ``faust worker`` beside an application of ``tests.support.app``."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.app import wait_for

FAUST = str(Path(sys.executable).with_name("faust"))


def start_faust(app, module, *, faust=FAUST, environment=None):
    """Of a module in the application's folder. ``app.close`` ends it."""
    log = app.folder / f"faust-{len(app.workers)}.log"
    with log.open("w") as file:
        worker = subprocess.Popen(
            [faust, "-A", module, "worker", "-l", "info", "--without-web"],
            cwd=app.folder,
            env=environment or os.environ,
            stdout=file,
            stderr=file,
        )
    worker.log = log
    app.workers.append(worker)
    return worker


def while_running(worker, condition):
    def holds():
        assert worker.poll() is None, worker.log.read_text()
        return condition()

    return wait_for(holds, 240)


def logged(worker, text):
    while_running(worker, lambda: text in worker.log.read_text())


def stop(worker):
    worker.terminate()
    assert worker.wait(120) == 0, worker.log.read_text()


def localized(text, app):
    """A file of the shop's, on the test's broker and under its application's name."""
    address = app.client["bootstrap.servers"]
    return text.replace("localhost:9092", address).replace('"shop', f'"{app.name}')
