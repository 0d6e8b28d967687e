"""Decodes a clean batch into structs, which cost about half of what dicts do.

Features get a struct once their names are known from an earlier batch. A batch in which anything
does not fit is left, whole, to the general decoder, and so what is read never depends on this.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec

from liftstream_schemas.inputs import MAX_FEATURES

SPARSEST = 3  # names known for each that a record has, beyond which dicts are quicker
SAMPLE = 100
UNREADABLE = (ValueError, TypeError, OverflowError, RecursionError, msgspec.MsgspecError)
_FEATURE = float | bool | str | None
_SCALARS = {float, int, bool, str, type(None)}
Names = dict[str, None]  # in the order in which records have them


def can_name_a_field(key: object) -> bool:
    return type(key) is str and key.isprintable() and not {*key} & {'"', "\\"}


def values_of(documents: list[Any], key: str) -> list[Any]:
    """From documents that are all dicts, or all structs of one shape."""
    if documents and isinstance(first := documents[0], msgspec.Struct):
        field = first.__struct_fields__[first.__struct_encode_fields__.index(key)]
        return list(map(attrgetter(field), documents))
    return [document.get(key) for document in documents]


class Shape:
    def __init__(self, decoder: Callable[[Any], Any], roots: set[str], features: set[str]) -> None:
        """``features`` are the roots that are read only as a whole object of features."""
        self._decoder, self._roots = decoder, sorted(roots)
        self._names: dict[str, Names] = {root: {} for root in features}
        self._decode = self._new_decode(self._names)

    def decode(self, values: Sequence[bytes | None]) -> list[Any] | None:
        try:
            documents = list(map(self._decode, values))
        except UNREADABLE:
            return None
        if not all(self._names.values()):
            self.learn(documents[:SAMPLE])
        return documents

    def learn(self, documents: list[Any]) -> None:
        names = {k: _names(known, values_of(documents, k)) for k, known in self._names.items()}
        if names != self._names:
            self._names, self._decode = names, self._new_decode(names)

    def _new_decode(self, names: dict[str, Names]) -> Callable[[Any], Any]:
        types: dict[str, Any] = dict.fromkeys(self._roots, Any)
        for root in filter(names.get, names):
            types[root] = _struct(dict.fromkeys(names[root], _FEATURE), strict=True) | None
        decode: Callable[[Any], Any] = self._decoder(_struct(types, strict=False)).decode
        return decode


def _names(known: Names, objects: Iterable[Any]) -> Names:
    """None, unless the objects are flat and much alike."""
    dicts = [each for each in objects if type(each) is dict]
    names = known | dict.fromkeys(chain.from_iterable(dicts))
    usual = sum(map(len, dicts)) / max(len(dicts), 1)
    is_flat = _SCALARS.issuperset(map(type, chain.from_iterable(map(dict.values, dicts[:SAMPLE]))))
    is_dense = len(names) <= min(SPARSEST * usual, MAX_FEATURES)
    return names if is_flat and is_dense and all(map(can_name_a_field, names)) else {}


def _struct(types: dict[str, Any], strict: bool) -> Any:
    rename = {f"f{at}": name for at, name in enumerate(types)}
    fields = [(field, types[name], None) for field, name in rename.items()]
    return msgspec.defstruct("Shape", fields, rename=rename, gc=False, forbid_unknown_fields=strict)
