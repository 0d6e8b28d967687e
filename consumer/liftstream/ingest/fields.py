"""A kind's fields, looked up by its mapping and checked against the record's published type."""

import re
from collections.abc import Callable
from contextlib import suppress
from fnmatch import translate
from functools import cache
from typing import Any

import msgspec
import numpy as np

from liftstream.blocks import Kind
from liftstream.config.inputs import RECORDS, Input, listed
from liftstream.features import Features, flattened
from liftstream.ingest.lookup import Lookup, steps
from liftstream.ingest.parsing import Document, Failures, check_size, each
from liftstream_schemas.inputs import MAX_FEATURES, FeatureValues


def where_from(mapping: Input, name: str) -> str:
    paths = [path for path in mapping.paths(name) if isinstance(path, str)]
    return f"`{name}`" if paths in ([], [name]) else f"`{name}` ({' or '.join(paths)})"


def texts(values: list[Any]) -> list[str]:
    """17 is "17", and true is "true"."""
    with suppress(TypeError):
        "".join(values)  # the quickest proof that all are text
        return values
    if set(map(type, values)) <= {str, int}:
        return list(map(str, values))
    return ["" if v is None else str(v).lower() if type(v) is bool else str(v) for v in values]


def field(kind: Kind, mapping: Input, name: str, lookup: Lookup) -> tuple[list[Any], Failures]:
    """With None in the place of a value that fails."""
    annotation = _annotations(kind)[name]

    def convert(values: list[Any]) -> tuple[list[Any], Failures]:
        try:
            return msgspec.convert(values, list[annotation], strict=False), {}  # type: ignore[valid-type]
        except (msgspec.ValidationError, OverflowError):
            return each(lambda v: msgspec.convert(v, annotation, strict=False), values, None)

    return converted(mapping, name, lookup, convert)


def converted(
    mapping: Input,
    name: str,
    lookup: Lookup,
    convert: Callable[[list[Any]], tuple[list[Any], Failures]],
) -> tuple[list[Any], Failures]:
    """A fallback path also stands in for a value of the wrong type."""
    paths, source = mapping.paths(name), where_from(mapping, name)
    values = lookup.column(paths)
    results, failures = convert(values)
    for skipped in range(1, len(paths) if failures else 0):
        rows = sorted(failures)
        others = lookup[np.array(rows, np.int64)].column(paths[skipped:])
        mended, unfit = convert(others)
        for index, row in enumerate(rows):
            if index not in unfit and others[index] is not None:
                results[row] = mended[index]
                del failures[row]
    return results, {
        row: f"{source} is missing" if values[row] in (None, "") else f"{source}: {reason}"
        for row, reason in failures.items()
    }


@cache
def _annotations(kind: Kind) -> dict[str, Any]:
    return {each.name: each.type for each in msgspec.structs.fields(RECORDS[kind])}


def features(kind: Kind, mapping: Input, lookup: Lookup) -> tuple[Features, Failures]:
    failures: Failures = {}
    if isinstance(mapping.features, dict):
        columns = {name: lookup.column(listed(paths)) for name, paths in mapping.features.items()}
        rows = [
            {name: column[row] for name, column in columns.items()} for row in range(len(lookup))
        ]
    else:
        rows, wrong = lookup.objects(listed(mapping.features))
        failures = dict.fromkeys(wrong, "it is not an object")
    found = _plain(rows)
    if found is None:
        rows, unfit = each(_flat, rows, Document())
        found, failures = Features.of(rows), failures | unfit
    wanted = _wanted(kind, mapping, found.names.words)
    reasons = {row: f"{where_from(mapping, 'features')}: {why}" for row, why in failures.items()}
    return found.only(found.names.among(wanted)), reasons


def _plain(rows: list[Document]) -> Features | None:
    """The quick way, for rows of numbers, text and booleans."""
    try:
        found = Features.of(rows)
    except (TypeError, OverflowError, RecursionError):
        return None
    return found if found.counts.max(initial=0) <= MAX_FEATURES else None


def _flat(row: Document) -> Document:
    flat = flattened(row)
    if len(flat) > MAX_FEATURES:
        raise ValueError(f"there are over {MAX_FEATURES:,}")
    checked: Document = msgspec.convert(flat, FeatureValues)
    check_size(checked)
    return checked


def _wanted(kind: Kind, mapping: Input, names: list[str]) -> set[str]:
    """A field that sits among the features is none of them: the arm would predict itself."""
    homes = [] if isinstance(mapping.features, dict) else list(map(steps, listed(mapping.features)))
    own = {
        ".".join(steps(path)[len(home) :])
        for name in set(RECORDS[kind].__struct_fields__) - {"features"}
        for path in mapping.paths(name)
        for home in homes
        if isinstance(path, str) and steps(path)[: len(home)] == home
    }
    only = _pattern(*(["*"] if mapping.only_features is None else mapping.only_features))
    never = _pattern(*mapping.except_features)
    return {name for name in names if only.match(name) and not never.match(name)} - own


@cache
def _pattern(*globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)) or "(?!)")
