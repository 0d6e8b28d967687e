"""Effects, uplift scores and drift alerts from experiments that flow through Kafka."""

from importlib import import_module
from typing import TYPE_CHECKING

from liftstream.errors import LiftstreamError

if TYPE_CHECKING:
    from liftstream.learn.model import Model
    from liftstream.scorer import Scorer

__all__ = ["LiftstreamError", "Model", "Scorer"]
_HOMES = {"Model": "liftstream.learn.model", "Scorer": "liftstream.scorer"}


def __getattr__(name: str) -> object:
    # Importing numba takes longer than `liftstream --help` should.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
