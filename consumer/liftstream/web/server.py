"""The server's process. The worker starts it with a pipe and a listening socket."""

import gc
import logging
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

import uvicorn

from liftstream import Scorer
from liftstream.cli.logs import configure_logs, logging_failure
from liftstream.config import Config
from liftstream.kafka.following import Follower
from liftstream.kafka.vitals import Pulse
from liftstream.web.app import Endpoints

NICENESS = 5  # where cores are short, the stream comes first


def serve(pipe: "Connection[None, Config | Pulse]", listener: socket.socket) -> None:
    """Returns when the worker has gone, however it went, or when a thread has failed."""
    worker, config, pulse = os.getppid(), pipe.recv(), pipe.recv()
    assert isinstance(config, Config)
    assert isinstance(pulse, Pulse)
    assert config.http
    follower = Follower(config)
    endpoints = Endpoints(config.http, follower, Scorer(config, wait=False), pulse)
    settings = uvicorn.Config(
        endpoints.app(),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",  # a malformed request is its sender's trouble
        access_log=False,
        server_header=False,
    )
    server = threading.Thread(target=uvicorn.Server(settings).run, args=([listener],), daemon=True)
    gc.freeze()
    follower.start()
    server.start()
    # A fork of the worker may hold the pipe open after the worker's death.
    while os.getppid() == worker and server.is_alive() and follower.is_alive():
        if pipe.poll(1) and isinstance(pulse := pipe.recv(), Pulse):
            endpoints.pulse = pulse


def main() -> None:
    # A service manager signals every process, and the probes must answer while the worker stops.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    os.nice(NICENESS)
    configure_logs(logging.WARNING)
    pipe, listener = map(int, sys.argv[1:])
    with logging_failure(), suppress(EOFError):
        serve(Connection(pipe, writable=False), socket.socket(fileno=listener))
    os._exit(0)  # without waiting for the threads' Kafka clients


if __name__ == "__main__":
    main()
