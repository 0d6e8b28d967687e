"""What a person waiting for a file sees. It all goes to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress


@contextmanager
def progress(doing: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar, on a terminal only. Call what it gives with the amount done so far."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(escape(doing), total=total)
        yield lambda done: bar.update(task, completed=done)


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
