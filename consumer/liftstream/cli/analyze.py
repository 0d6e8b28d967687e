"""The ``analyze`` command."""

from pathlib import Path
from typing import Annotated

import typer


def _names(options: list[str] | None) -> list[str]:
    return [name.strip() for name in ",".join(options or ()).split(",") if name.strip()]


def analyze(
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="CSV, TSV, JSON Lines, Parquet or Excel.")
    ],
    arm: Annotated[str, typer.Option(metavar="COL", help="The arm that each unit was given.")],
    outcome: Annotated[str, typer.Option(metavar="COL", help="A number, or true and false.")],
    control: Annotated[
        str | None,
        typer.Option(metavar="ARM", help='Unless it is "control", the 0 of 0 and 1, or false.'),
    ] = None,
    features: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Columns that were known before the treatment."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="Learn in this order, and not shuffled.")
    ] = None,
    propensity: Annotated[
        str | None, typer.Option(metavar="COL", help="The probability of the row's own arm.")
    ] = None,
    estimators: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="What runs beside aipw, such as tree for rules."),
    ] = None,
    project: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Features to regress the effect on, with dml."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page, such as report.html.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Estimate effects from one flat table that has a row for each unit."""
    import msgspec

    from liftstream.cli import display
    from liftstream.cli.evaluations import show_evaluations
    from liftstream.files.analyze import analyze
    from liftstream.files.question import Question

    question = Question(arm, outcome, control, _names(features), time, propensity)
    result = analyze(table, question, _names(estimators), _names(project), report)
    if json:
        typer.echo(msgspec.json.encode(result))
        return
    display.show_estimates(result.estimates)
    show_evaluations(result.evaluations)
    display.show_alerts(result.alerts)
    if result.rows_without_outcome:
        display.say(
            f"{result.rows_without_outcome:,} of {result.rows:,} rows have no outcome, and were "
            "not taken as zeros. If an empty cell means zero, write 0."
        )
    if report:
        display.say(f"The report is in {report}.")
