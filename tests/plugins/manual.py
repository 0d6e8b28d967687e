"""The code of docs/plugins.md."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "plugins.md").read_text()


def files():
    """By name: each block that follows a line ending in `NAME`:."""
    return dict(re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))


def commands():
    return re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
