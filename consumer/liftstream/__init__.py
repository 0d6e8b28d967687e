"""Effects, uplift scores and drift alerts from experiments that flow through Kafka."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from liftstream.errors import LiftstreamError

if TYPE_CHECKING:
    from liftstream.learn.model import Model
    from liftstream.scorer import Scorer

__all__ = ["LiftstreamError", "Model", "Scorer"]
_HOMES = {"Model": "liftstream.learn.model", "Scorer": "liftstream.scorer"}

if not os.access(__path__[0], os.W_OK):  # before any module defines a kernel
    from liftstream.kernel_cache import allow_read_only_install

    allow_read_only_install()


def __getattr__(name: str) -> object:
    # Importing numba takes longer than `liftstream --help` should.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
