"""The script that the worker's process runs. Its configuration comes on standard input."""

import gc
import os
import pickle
import signal
import sys
import threading

from liftstream.cli.logs import configure_logs, logging_failure
from liftstream.kafka.worker import Worker


def main() -> None:
    config = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_die_with_the_app, daemon=True).start()
    configure_logs()
    gc.set_threshold(200_000, 5, 5)
    with logging_failure():
        worker = Worker(config)
        signal.signal(signal.SIGTERM, lambda *_: worker.stop())
        worker.run()


def _die_with_the_app() -> None:
    """The pipe closes when the app is killed. Its successor needs this worker's slot at once."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
