"""The ``plugins`` command."""


def plugins() -> None:
    """List the installed estimators and base learners."""
    from liftstream.cli.display import show_table
    from liftstream.learn.registry import installed

    rows = ((each.name, each.group, each.distribution, each.summary) for each in installed())
    show_table(("name", "kind", "from", "summary"), rows)
