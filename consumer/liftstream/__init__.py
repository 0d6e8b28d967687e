"""Effects, uplift scores and drift alerts from experiments that flow through Kafka."""

from typing import TYPE_CHECKING

from liftstream.errors import LiftstreamError

if TYPE_CHECKING:
    from liftstream.learn.model import Model

__all__ = ["LiftstreamError", "Model"]


def __getattr__(name: str) -> object:
    # Importing numba takes longer than `liftstream --help` should.
    if name == "Model":
        from liftstream.learn.model import Model

        return Model
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
