"""The ``export`` command."""

from pathlib import Path
from typing import Annotated

import typer

from liftstream.cli.options import ConfigPath


def export(
    config: ConfigPath,
    experiment: Annotated[str, typer.Option(metavar="NAME", help="Whose model.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where it goes.")],
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="Needed if there are several.")
    ] = None,
) -> None:
    """Write an experiment's latest model to a file, for Model.from_bytes."""
    from liftstream.scorer import Scorer

    with Scorer(config) as scorer:
        out.write_bytes(scorer.export(experiment, metric))
