"""Plain data, structs and numpy arrays as MessagePack. Unpacking never runs code."""

from typing import Any, TypeGuard, TypeVar, overload

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

T = TypeVar("T")

_NUMBERS, _NARROWED = 1, 2
_LONG = 1_000  # values, from which a column is worth narrowing


def _extend(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not _is_numbers(value):
        raise TypeError(f"{type(value).__name__} is neither plain data nor an array of numbers")
    flat = np.ascontiguousarray(value).reshape(-1)
    if value.ndim == 1 and len(flat) >= _LONG and (narrow := _narrowed(flat)):
        return msgpack.Ext(_NARROWED, msgpack.encode((value.dtype.str, *narrow)))
    content = flat.view(np.uint8).data
    return msgpack.Ext(_NUMBERS, msgpack.encode((value.dtype.str, value.shape, content)))


def _narrowed(column: NDArray[Any]) -> tuple[int, str, memoryview] | None:
    """Its least bit pattern and each one's distance from that, if the distances take less room.

    Codes, counts, times, offsets and constant columns all do, and are a third of a block."""
    if column.itemsize not in (4, 8):
        return None
    words = column.view(f"u{column.itemsize}")
    limit = 1 << 4 * column.itemsize
    if abs(int(words[0]) - int(words[-1])) >= limit:
        return None
    least = words.min()
    if (span := int(words.max() - least)) >= limit:
        return None
    distances = words.astype(kind := np.min_scalar_type(span))
    distances -= least.astype(kind)
    return int(least), kind.str, distances.data


def _restore(code: int, data: memoryview) -> object:
    if code == _NARROWED:
        dtype, least, kind, content = msgpack.decode(data, type=tuple[str, int, str, memoryview])
        words = np.frombuffer(content, kind).astype(f"u{np.dtype(dtype).itemsize}")
        words += words.dtype.type(least)
        return words.view(dtype)
    dtype, shape, content = msgpack.decode(data, type=tuple[str, list[int], memoryview])
    # The copy is aligned and writable, so that each kernel is compiled once.
    return np.frombuffer(content, dtype).reshape(shape).copy()


def pack(value: object) -> bytes:
    return msgpack.encode(value, enc_hook=_extend)


def check_packable(value: object) -> None:
    """Raises as ``pack`` would, without copying the arrays of numbers."""
    msgpack.encode(value, enc_hook=lambda each: None if _is_numbers(each) else _extend(each))


def _is_numbers(value: object) -> TypeGuard[NDArray[Any]]:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufcmMSU"


@overload
def unpack(data: bytes, kind: type[T]) -> T: ...
@overload
def unpack(data: bytes, kind: Any = Any) -> Any: ...
def unpack(data: bytes, kind: Any = Any) -> Any:
    """The packed value, checked against ``kind``. Raises ``ValueError`` on any other bytes."""
    return msgpack.decode(data, type=kind, ext_hook=_restore)
