"""The ``plugins`` command."""

import typer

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
