"""The ``demo`` command."""

from typing import Annotated

import typer


def demo(
    kafka: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="A broker to use in place of the embedded one."),
    ] = None,
    units: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="End after this many customers.")
    ] = None,
) -> None:
    """Watch a simulated shop's experiment flow through the real worker."""
    import logging

    from liftstream.cli.logs import configure_logs
    from liftstream.demo.show import run_demo

    configure_logs(logging.WARNING if kafka else logging.ERROR)
    run_demo(kafka, units)
