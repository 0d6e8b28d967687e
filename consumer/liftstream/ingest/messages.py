"""What a runner hands to ingest."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from liftstream.columns import Ints

Headers = Sequence[tuple[str, Any]]


class Messages(NamedTuple):
    """The functions take a position. They are called only where a message's mapping needs them."""

    values: Sequence[bytes | None]
    offsets: Ints
    arrival: Callable[[int], int | None] = lambda _: None  # the broker's timestamp
    key: Callable[[int], bytes | None] = lambda _: None
    headers: Callable[[int], Headers | None] = lambda _: None

    def part(self, start: int, stop: int) -> "Messages":
        return Messages(
            self.values[start:stop],
            self.offsets[start:stop],
            lambda position: self.arrival(start + position),
            lambda position: self.key(start + position),
            lambda position: self.headers(start + position),
        )
