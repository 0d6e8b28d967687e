"""The ``status`` command."""

from typing import Annotated

import typer

from liftstream.cli.options import ConfigPath


def status(
    config: ConfigPath,
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show this one alone, and in full.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the page's JSON.")] = False,
) -> None:
    """Show how every experiment and the join stand. Reads Kafka, and writes nothing."""
    import msgspec

    from liftstream.cli.logs import configure_logs
    from liftstream.cli.overview import show_view
    from liftstream.config import load_config
    from liftstream.kafka.following import current_view
    from liftstream.view.composing import narrowed

    configure_logs()
    view = narrowed(current_view(load_config(config)), experiment)
    if json:
        typer.echo(msgspec.json.encode(view))
    else:
        show_view(view)
