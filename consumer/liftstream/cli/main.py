"""The commands, and how failures reach the user."""

import gc
import sys
import warnings

import typer

from liftstream.cli import analyze, check, compile, demo, export, plugins, replay, run, status
from liftstream.errors import LiftstreamError, PluginWarning

app = typer.Typer(
    help="Effects, uplift scores and drift alerts from experiments that flow through Kafka.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    check.check,
    run.run,
    status.status,
    replay.replay,
    analyze.analyze,
    export.export,
    run.reset,
    compile.compile,
):
    app.command()(command)
app.add_typer(plugins.app, name="plugins")


def main() -> None:
    # Batches are many short-lived objects without cycles, which the collector would only scan.
    gc.set_threshold(200_000, 5, 5)
    warnings.simplefilter("ignore", PluginWarning)  # the commands tell of it by an alert
    try:
        app()
    except LiftstreamError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename or 'the system'}: {error.strerror}.")
