"""Plain data, structs and numpy arrays as MessagePack. Unpacking never runs code."""

from typing import Any, TypeVar, overload

import numpy as np
from msgspec import msgpack

T = TypeVar("T")

_NUMBERS, _TEXTS = 1, 2


def _extend(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise TypeError(f"{type(value).__name__} is neither plain data nor a numpy array")
    if value.dtype == object:
        return msgpack.Ext(_TEXTS, msgpack.encode(value.tolist()))
    content = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    return msgpack.Ext(_NUMBERS, msgpack.encode((value.dtype.str, value.shape, content)))


def _restore(code: int, data: memoryview) -> object:
    if code == _TEXTS:
        return np.array(msgpack.decode(data, type=list[str]), dtype=object)
    dtype, shape, content = msgpack.decode(data, type=tuple[str, list[int], memoryview])
    # The copy is aligned and writable, so that each kernel is compiled once.
    return np.frombuffer(content, dtype).reshape(shape).copy()


def pack(value: object) -> bytes:
    return msgpack.encode(value, enc_hook=_extend)


def check_packable(value: object) -> None:
    """Raises as ``pack`` would, without copying the arrays of numbers."""
    msgpack.encode(value, enc_hook=lambda each: None if _is_numbers(each) else _extend(each))


def _is_numbers(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufcmMSU"


@overload
def unpack(data: bytes, kind: type[T]) -> T: ...
@overload
def unpack(data: bytes, kind: Any = Any) -> Any: ...
def unpack(data: bytes, kind: Any = Any) -> Any:
    """The packed value, checked against ``kind``. Raises ``ValueError`` on any other bytes."""
    return msgpack.decode(data, type=kind, ext_hook=_restore)
