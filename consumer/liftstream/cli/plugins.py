"""The ``plugins`` command."""

import json
import tomllib
from typing import Annotated, Any

import typer

from liftstream.errors import InputError

app = typer.Typer()


@app.callback(invoke_without_command=True)
def plugins(context: typer.Context) -> None:
    """List the installed estimators and base learners."""
    if context.invoked_subcommand:
        return
    from liftstream.cli.display import show_table
    from liftstream.learn.registry import installed

    rows = ((each.name, each.group, each.distribution, each.summary) for each in installed())
    show_table(("name", "kind", "from", "summary"), rows)


@app.command()
def check(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An estimator or a base learner.")],
    parameters: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="KEY=VALUE",
            help="Its parameters in TOML, such as n_trees=8 or learner.name=linear.",
        ),
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="CHECK", help="Leave this check out.")
    ] = None,
    learner: Annotated[
        bool, typer.Option("--learner", help="The base learner, if an estimator has its name too.")
    ] = False,
) -> None:
    """Check that a plugin keeps the contract."""
    from liftstream.cli.display import say
    from liftstream.testing import run_checks

    failed = []
    for result in run_checks(name, _parsed(parameters or []), skip=skip or (), learner=learner):
        failed.append(result.failure is not None)
        verdict, style = ("FAIL", "bold red") if result.failure else ("ok", "")
        say(f"{verdict:<5}{result.check:<16}{result.claim}", style)
        if result.failure:
            say(f"     {result.failure}")
    if any(failed):
        say(f"{name} fails {sum(failed)} of {len(failed)} checks.")
        raise typer.Exit(1)
    say(f"{name} passes {len(failed)} checks.")


def _parsed(pairs: list[str]) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(map(_toml_line, pairs)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"Cannot read the parameters {' '.join(pairs)}: {error}.") from None


def _toml_line(pair: str) -> str:
    """A value that is not TOML is text, whose quotes the shell has taken."""
    key, equals, value = pair.partition("=")
    if not equals:
        raise InputError(f"A parameter is written KEY=VALUE, as in n_trees=8: {pair!r}.")
    try:
        tomllib.loads(pair)
    except tomllib.TOMLDecodeError:
        return f"{key} = {json.dumps(value, ensure_ascii=False)}"
    return pair
