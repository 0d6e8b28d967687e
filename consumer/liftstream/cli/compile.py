"""The ``compile`` command."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer


def compile(
    config: Annotated[
        Path | None,
        typer.Argument(metavar="[CONFIG]", help="Only what this runs, its plugins included."),
    ] = None,
) -> None:
    """Compile the kernels of all built-in estimators now, so that no start has to."""
    from liftstream.cli.display import say
    from liftstream.config import load_config
    from liftstream.learn.configured import check_estimators
    from liftstream.warm_up import warm_up, warm_up_built_ins

    with TemporaryDirectory(prefix="liftstream-") as scratch:
        if config is None:
            warm_up_built_ins(Path(scratch))
        else:
            check_estimators(settings := load_config(config))
            warm_up(settings, Path(scratch))
    say("The kernels are compiled.")
