"""The ``replay`` command."""

from pathlib import Path
from typing import Annotated

import typer

from liftstream.cli.options import ConfigPath, Until, parse_until


def replay(
    config: ConfigPath,
    assignments: Annotated[Path, typer.Option(metavar="FILE", help="Who was given which arm.")],
    outcomes: Annotated[Path, typer.Option(metavar="FILE", help="What they then did.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")],
    profiles: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What was known of the units.")
    ] = None,
    until: Until = None,
) -> None:
    """Do the worker's job on files, in any order, and write the results as files."""
    from liftstream.config import load_config

    settings, time = load_config(config), parse_until(until)

    from liftstream.blocks import Kind
    from liftstream.cli import display
    from liftstream.cli.evaluations import show_evaluations
    from liftstream.files.replay import REPORT, replay
    from liftstream.times import format_time

    files: dict[Kind, Path] = {"assignments": assignments, "outcomes": outcomes}
    result = replay(settings, files | {"profiles": profiles} if profiles else files, out, time)
    display.show_estimates(result.estimates)
    show_evaluations(result.evaluations)
    display.show_alerts(result.alerts)
    display.show_tally(result.tally)
    if result.open_windows:
        reason = "no outcome tells the time"
        if result.until is not None:
            reason = f"they end after {format_time(result.until)}"
        display.say(
            f"{result.open_windows:,} windows are still open and gave no row, as {reason}. "
            "If the outcomes are complete up to a later time, pass it as --until."
        )
    display.say(f"The results are in {out}. Open {out / REPORT} to see them.")
