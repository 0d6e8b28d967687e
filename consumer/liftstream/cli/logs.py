"""Logs go to standard error: readable on a terminal, and JSON elsewhere."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from structlog.typing import Processor

from liftstream.errors import LiftstreamError, PluginWarning


def configure_logs(level: int = logging.INFO) -> None:
    """Also takes the warnings and errors of libraries."""
    stamps: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Without the frames' variables, which would show records.
        structlog.processors.format_exc_info,
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*stamps, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        # One write a line, since the server's process shares the stream.
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler(sys.stderr)
    named = [structlog.stdlib.add_logger_name, *stamps]
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=named))
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
    warnings.simplefilter("ignore", PluginWarning)  # a plugin's error may quote features


@contextmanager
def logging_failure() -> Iterator[None]:
    """Where logs are JSON, so is the last line of a run that fails."""
    try:
        yield
    except Exception as error:
        if sys.stderr.isatty():
            raise
        is_foreseen = isinstance(error, LiftstreamError)
        message = str(error) if is_foreseen else "liftstream failed unexpectedly"
        structlog.get_logger().error(message, exc_info=not is_foreseen)
        sys.exit(1)
