"""The ``check`` command."""

from typing import Annotated

import typer

from liftstream.cli.options import ConfigPath


def check(
    config: ConfigPath,
    records: Annotated[int, typer.Option(min=1, help="How many to read of each topic.")] = 20_000,
) -> None:
    """Show how the topics' latest records would be read, and what looks wrong. Writes nothing."""
    from liftstream.check.report import show_check
    from liftstream.check.sampling import sample_topics
    from liftstream.config import load_config
    from liftstream.learn.configured import check_estimators

    settings = load_config(config)
    check_estimators(settings)
    show_check(settings, sample_topics(settings, records))
