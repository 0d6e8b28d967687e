"""The quick ways of making columns, against the plain ones."""

import math
import random

import msgspec
import numpy as np
import pytest

from liftstream.features import Features
from liftstream.ingest.messages import Messages
from liftstream.ingest.reader import Reader, Recipe
from liftstream.join.records import fields_of
from liftstream.packing import pack, unpack
from liftstream.records import Records
from liftstream.texts import Texts
from liftstream.times import parse_alike_times, parse_time
from liftstream_schemas import Joined
from tests.support.app import encoded
from tests.support.events import METRICS
from tests.support.stages import make_config

# Each width that MessagePack has for a whole number or a text, from both sides.
WHOLE = [s * 2**k + d for k in (5, 7, 8, 15, 16, 31, 32, 63, 64) for s in (1, -1) for d in (-1, 0)]
TEXTS = ["", "é", "1", *("x" * n for n in (31, 32, 255, 256, 65_535, 65_536))]
AWKWARD = ["", "\n", "\\n", '"', "\x00", "\u2028", "é", "😀", "x" * 1_000, "plain"]
VALUES = [*WHOLE, *TEXTS, 0, -0.0, 1.5e300, 5e-324, True, False, None, math.nan, -math.inf]


@pytest.mark.parametrize(("rows", "width"), [(0, 0), (15, 15), (16, 16), (40, 300), (2**16, 1)])
def test_cells_hold_what_the_rows_held(rows, width):
    rng = random.Random(rows)
    names = [*TEXTS[:7], *map(str, range(2, 2_000))]
    values = [*(VALUES if rows < 100 else ()), *(f"level {n}" for n in range(rows))]
    given = [{k: rng.choice(values) for k in rng.sample(names, width)} for _ in range(rows)]
    expected = [
        {
            name: float(value) if type(value) is int else value
            for name, value in row.items()
            if type(value) is str or (value is not None and math.isfinite(value))
        }
        for row in given
    ]
    found = Features.of(given)
    assert found.dicts() == expected
    assert len(set(found.levels)) == len(found.levels)
    assert sorted(found.names.words) == sorted({name for row in expected for name in row})


@pytest.mark.parametrize("row", [{"a": [1]}, {"a": {}}, {"a": b"1"}, {1: 1}, [], None])
def test_a_row_of_anything_else_is_refused(row):
    with pytest.raises(TypeError):
        Features.of([{"a": 1}, row])


@pytest.mark.parametrize(
    ("times", "are_alike"),
    [
        ([0, 1_700_000_000, 10**11 - 1], True),
        ([10**11, 10**14 - 1], True),
        ([10**14, 10**17 - 1], True),
        ([1_700_000_000.0000005, 0.0000025, 1.5], True),
        (["2026-03-01T10:00:00.1234569Z", "2026-03-01 12:00+02:00"], True),
        (["2026-03-01", "1969-12-31T23:59:59.5"], True),
        (["2026-03-01T10:00:00Z", "2026-03-01T10:00:00"], False),
        (["2026-03-01", "20260301123"], False),
        (["1700000000000", "001700000000001"], True),
        (["1700000000", "20260301"], False),
        (["1700000000", "1_700_000_000"], False),
        ([10**11 - 1, 10**11], False),
        ([1, -1], False),
        ([1, 10**30], False),
        ([1.0, math.nan], False),
        ([True], False),
    ],
)
def test_a_column_of_times_is_read_as_each_alone(times, are_alike):
    found = parse_alike_times(times)
    assert (found is not None) == are_alike
    assert found is None or found.tolist() == list(map(parse_time, times))


def test_what_is_read_does_not_depend_on_the_shape_that_earlier_batches_taught():
    recipe, rng = Recipe.of(make_config(metrics=METRICS), "assignments"), random.Random(0)
    odd = [None, {}, "{}", '{"a": 1}', [], 5, {"a": None}, {"a": {"b": 1}}, {"a": [1]}, {'"': 1}]
    odd += [{"new": True}, {"a": "text", "b": 10**30}, {"a": 10**400}, {"b": 2, "a": 1}]
    taught = Reader(recipe, "assignments", 0, None)
    for number in range(300):
        record = {"unit": number, "experiment": "e", "arm": "a", "time": 1, "other": [{}]}
        records = [record | {"features": {"a": rng.random(), "b": "x"}} for _ in range(3)]
        records += rng.choice([[], [record], [record | {"features": rng.choice(odd)}], [b"{"]])
        values = [*map(encoded, records), b"[]"]  # an array takes the general way
        quick, plain = (
            reader.read(Messages(batch, np.arange(len(batch))), 0)
            for reader, batch in ((taught, values[:-1]), (Reader(recipe, "", 0, None), values))
        )
        assert fields_of(quick.taken[0].table) == fields_of(plain.taken[0].table)
        assert quick.failures == {k: why for k, why in plain.failures.items() if k < len(records)}


def test_texts_stay_as_they_were_through_cutting_joining_and_packing():
    rng = np.random.default_rng(0)
    given = [AWKWARD[at] for at in rng.integers(len(AWKWARD), size=3_000)]
    texts = Texts.concat([Texts.of(given[:7]), Texts.of([]), Texts.of(given[7:])])
    for rows in (rng.integers(len(given), size=2_000), np.arange(0)):
        taken, expected = unpack(pack(texts[rows]), Texts), [given[row] for row in rows]
        assert taken.texts() == expected
        assert taken.are_given().tolist() == list(map(bool, expected))


@pytest.mark.parametrize("arms", [[], ["\n"], ["a", '"']])
@pytest.mark.parametrize("count", [1, len(AWKWARD)])
def test_records_are_encoded_by_columns_as_each_is_alone(arms, count):
    texts, numbers = AWKWARD[:count], [1.5e300, math.nan, -0.0, None, *range(6)][:count]
    by_arm = dict.fromkeys(arms, numbers)
    records = Records(Joined, ["new\nline", texts, Texts.of(texts), (), by_arm, None, numbers])
    expected = [
        Joined("new\nline", text, text, (), dict.fromkeys(arms, number), None, number)
        for text, number in zip(texts, numbers, strict=True)
    ]
    assert list(records) == expected
    assert list(records.column("unit")) == texts
    assert list(records.json_messages()) == list(map(msgspec.json.encode, expected))
    assert records.json_lines() == msgspec.json.Encoder().encode_lines(expected)


@pytest.mark.parametrize("dtype", ["i4", "u4", "f4", "i8", "u8", "f8", ">i8", "M8[s]"])
@pytest.mark.parametrize("span", [0, 255, 256, 2**16 - 1, 2**16, 2**32 - 1, 2**32])
def test_a_narrowed_column_keeps_every_bit(dtype, span):
    size, rng = np.dtype(dtype).itemsize, np.random.default_rng(span)
    top = 2 ** (8 * size)
    for least in (0, 250, top // 2 - 3, top - 1 - span, top - 3):
        distances = [0, span, *rng.integers(span + 1, size=2_000).tolist()]
        column = np.array([(least + d) % top for d in distances], f"u{size}").view(dtype)
        found = unpack(packed := pack(column))
        assert (found.dtype, found.tobytes()) == (column.dtype, column.tobytes())
        assert found.flags.writeable
        if span < 2 ** (4 * size) and least + span < top:
            assert len(packed) < 0.51 * column.nbytes
