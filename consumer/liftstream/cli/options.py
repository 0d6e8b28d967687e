"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from liftstream.errors import InputError

ConfigPath = Annotated[Path, typer.Argument(metavar="CONFIG", help="The TOML configuration.")]
Until = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="The input is complete up to this time: close the windows that end by then.",
    ),
]


def parse_until(text: str | None) -> int | None:
    from liftstream.times import parse_time

    try:
        return None if text is None else parse_time(text)
    except ValueError as error:
        raise InputError(f"--until: {error}.") from None
