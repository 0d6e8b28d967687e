"""The worker's side of its server: opens the port, starts the process, and sends it the pulse."""

import errno
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import structlog
from msgspec.structs import replace

from liftstream.config import Config
from liftstream.config.secrets import ClientSettings
from liftstream.config.settings import Http
from liftstream.errors import InputError
from liftstream.kafka.slot import slot_count
from liftstream.kafka.vitals import Vitals

PULSE_SECONDS, RESTART_SECONDS, PORT_SECONDS = 1, 2, 3
SHORTEST_TOKEN = 16

log = structlog.get_logger()


@contextmanager
def serving(config: Config, vitals: Vitals) -> Iterator[str | None]:
    """Gives the page's address, or None without ``[http]``. Raises where the port is not to be had.

    Only a thread of its own talks to the server, so the worker's loop never waits for it.
    """
    if config.http is None:
        yield None
        return
    config = replace(config, http=(http := _with_token(config.http)))
    with _listen(http, slot_count(config)) as listener:
        host, port = listener.getsockname()[:2]
        address = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        log.info("serving", address=address, port=port)
        keeper = _Keeper(config, listener, vitals)
        keeper.start()
        try:
            yield address
        finally:
            keeper.stop()


def _with_token(http: Http) -> Http:
    if http.token is None:
        return http
    token = str(ClientSettings("http", {"token": http.token}).values["token"]).strip()
    if len(token) < SHORTEST_TOKEN:
        raise InputError(
            f"http.token: it must have at least {SHORTEST_TOKEN} characters. "
            "Make one with: openssl rand -hex 32"
        )
    return replace(http, token=token)


def _listen(http: Http, workers: int) -> socket.socket:
    """Workers that share a ``state_dir`` take the ports from ``http.port`` up."""
    family = socket.AF_INET6 if ":" in http.host else socket.AF_INET
    ports = range(http.port, min(http.port + workers, 65_536))
    for port in _patiently(ports):
        try:
            listener = socket.create_server((http.host, port), family=family)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                continue
            key = "port" if error.errno == errno.EACCES else "host"
            raise InputError(f"http.{key}: cannot listen there: {error.strerror}.") from None
        if port != http.port:
            log.warning("http.port is in use; serving on the next free one", port=port)
        # Connections inherit this. Without it every answer waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    raise InputError(
        f"http.port: {http.port} is in use on {http.host}. Stop what listens there, or name "
        "another port; 0 takes any free one."
    )


def _patiently(ports: range) -> Iterator[int]:
    """The server of a worker that was just killed may take a moment to let go."""
    deadline = time.monotonic() + PORT_SECONDS
    yield from ports
    while time.monotonic() < deadline:
        time.sleep(0.2)
        yield from ports


class _Keeper(threading.Thread):
    """Keeps one server process alive."""

    def __init__(self, config: Config, listener: socket.socket, vitals: Vitals) -> None:
        super().__init__(name="liftstream-http", daemon=True)
        self._config, self._listener, self._vitals = config, listener, vitals
        self._stopping, self._lock = threading.Event(), threading.Lock()
        self._server: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        while not self._stopping.is_set():
            reading, writing = Pipe(duplex=False)
            with suppress(OSError), writing:
                with reading:
                    self._start_server(reading)
                writing.send(self._config)
                while not self._stopping.is_set():
                    self._vitals.phase_changed.clear()
                    writing.send(self._vitals.pulse())
                    self._vitals.phase_changed.wait(PULSE_SECONDS)
            code = self._end_server()
            if not self._stopping.is_set():
                log.warning("the HTTP server ended; starting it again", exit_code=code)
                self._stopping.wait(RESTART_SECONDS)

    def stop(self) -> None:
        self._stopping.set()
        self._vitals.phase_changed.set()
        self._end_server()  # which also frees a send that waits on a full pipe
        self.join()

    def _start_server(self, pipe: "Connection[object, object]") -> None:
        descriptors = pipe.fileno(), self._listener.fileno()
        with self._lock:
            self._server = subprocess.Popen(
                [sys.executable, "-P", "-m", "liftstream.web.server", *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                # So that it finds the plugins that the worker finds.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the worker
            )

    def _end_server(self) -> int | None:
        with self._lock:
            if self._server is None:
                return None
            self._server.kill()  # it holds nothing that could be lost
            return self._server.wait()
