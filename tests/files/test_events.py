"""A file of events gives the same columns however it was saved, or a message that says why not."""

import gzip
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest
import xlsxwriter

from liftstream.config.inputs import Input
from liftstream.errors import InputError
from liftstream.files.events import read_events
from liftstream.ingest.reader import Reader, Recipe
from liftstream.join.records import fields_of

FEATURES = [
    {"age": 31, "spent": 1.234, "zip": "007", "member": True, "region": "NA"},
    {"age": None, "spent": 1234.5, "zip": "120", "member": False, "region": "EU, west"},
]
FIELDS = [
    {
        "unit": "007",
        "experiment": "e",
        "arm": "0",
        "time": "2026-03-01T10:00:00Z",
        "propensity": 0.2,
    },
    {
        "unit": "17",
        "experiment": "e",
        "arm": "1",
        "time": "2026-03-13T23:30:00Z",
        "propensity": None,
    },
]
NESTED = [fields | {"features": x} for fields, x in zip(FIELDS, FEATURES, strict=True)]
FLAT = [fields | x for fields, x in zip(FIELDS, FEATURES, strict=True)]
READ = [
    record | {"features": {name: v for name, v in record["features"].items() if v is not None}}
    for record in NESTED
]
EVENTS = ["buy", "add-to-cart", "Add-to-cart", "add-to-cart.", "add\u2013to-cart"]
CSV = pl.DataFrame(FLAT).write_csv()
JSONL = "".join(json.dumps(record) + "\n" for record in NESTED)


def read(path, kind="assignments"):
    """The records as the stages see them, and the reasons for rejects by offset."""
    reader = Reader(Recipe([(kind, Input(kind))], [EVENTS], [], False), kind, 0, None)
    records, rejects = [], {}
    for messages in read_events(path, kind):
        reading = reader.read(messages, now=0)
        records += fields_of(reading.taken[0].table)
        rejects |= {int(messages.offsets[at]): why for at, why in reading.failures.items()}
    return records, rejects


def saved(folder, name, content):
    data = content.encode() if isinstance(content, str) else content
    (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return folder / name


def outcomes(folder, field, cells, separator=","):
    usual = {"unit": "u", "event": "buy", "time": "2026-03-01"}
    text = pl.DataFrame([usual | {field: cell} for cell in cells]).write_csv(separator=separator)
    records, rejects = read(saved(folder, "outcomes.csv", text), "outcomes")
    return [record[field] for record in records], rejects


TEXTS = {
    "plain.csv": CSV,
    "zipped.csv.gz": CSV,
    "odd [1] *.CSV": CSV,
    "tabs.tsv": pl.DataFrame(FLAT).write_csv(separator="\t"),
    "german.csv": pl.DataFrame(FLAT).write_csv(separator=";", decimal_comma=True),
    "quoted.csv": pl.DataFrame(FLAT).write_csv(quote_style="always"),
    "windows.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mac.csv": CSV.replace("\n", "\r"),
    "title.csv": "Time; by unit\nExported today,,,\n\n" + CSV,
    "gaps.csv": CSV.replace("\n", "\n\n   \n,,,,,,,,,\n"),
    "capitals.csv": CSV.replace("unit,experiment", " Unit ,EXPERIMENT"),
    "r.csv": CSV.replace(",,,", ",NA,NA,").replace("true", "TRUE"),
    "indexed.csv": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CSV.splitlines())),
    "prefixed.csv": pl.DataFrame(FLAT)
    .rename({name: f"features.{name}" for name in FEATURES[0]})
    .with_columns(bought=1)
    .write_csv(),
    "json.csv": pl.DataFrame(NESTED)
    .with_columns(pl.col("features").struct.json_encode())
    .write_csv(),
    "plain.jsonl": JSONL,
    "windows.jsonl.gz": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_files_give_the_same_records(tmp_path, name):
    assert read(saved(tmp_path, name, TEXTS[name])) == (READ, {})


@pytest.mark.parametrize("rows", [FLAT, NESTED], ids=["columns", "struct"])
@pytest.mark.parametrize("name", ["a [1].parquet", "a.parquet.gz"])
def test_parquet_gives_the_same_records(tmp_path, rows, name):
    time = pl.col("time").str.to_datetime(time_zone="UTC").dt.convert_time_zone("Asia/Tokyo")
    typed = pl.DataFrame(rows).with_columns(
        time, pl.col("arm").cast(pl.Float64), pl.col("propensity").cast(pl.Float32)
    )
    typed.write_parquet(tmp_path / "typed")
    assert read(saved(tmp_path, name, (tmp_path / "typed").read_bytes())) == (READ, {})


def workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, 2):
                sheet.write_row(number, 1, row)
    return path


def test_the_table_is_found_in_a_workbook(tmp_path):
    times = [datetime(2026, 3, 1, 10), datetime(2026, 3, 13, 23, 30)]
    rows = [r | {"time": t, "arm": int(r["arm"])} for r, t in zip(FLAT, times, strict=True)]
    table = [["A title"], [], list(FLAT[0]), *(list(row.values()) for row in rows)]
    path = workbook(tmp_path / "a.xlsx", {"Empty": [], "Notes": [["unit"]], "Data": table})
    assert read(path) == (READ, {})
    assert next(read_events(path, "assignments")).offsets.tolist() == [6, 7]
    with pytest.raises(InputError, match="'May' and 'June' both have"):
        read(workbook(path, {"May": table, "June": table}))


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (",", ["1.234", "5"], [1.234, 5]),
        (",", ["1,234.5", "1,234", "1e3"], [1234.5, 1234, 1000]),
        (",", ["12,5", "1.234"], [12.5, 1234]),
        (";", ["1.234", "0.500"], [1.234, 0.5]),
        (";", ["1.234", "1\u00a0234,5", "\u22120,5"], [1234, 1234.5, -0.5]),
        (",", ["yes", "FALSE", "NA", ""], [1, 0, None, None]),
    ],
)
def test_a_column_settles_how_its_numbers_are_written(tmp_path, separator, cells, expected):
    assert outcomes(tmp_path, "value", cells, separator) == (expected, {})


def test_a_cell_far_down_the_file_settles_the_first(tmp_path):
    values, _ = outcomes(tmp_path, "value", ["1.234"] + ["1"] * 25_000 + ["0,5"], ";")
    assert (values[0], values[-1], len(values)) == (1234, 0.5, 25_002)


@pytest.mark.parametrize(
    "cells",
    [
        ["01/03/2026 10:00", "13/03/2026 23:30"],
        ["3/1/2026 10:00:00 AM", "3/13/2026 11:30 PM"],
        ["01.03.2026 10:00:00", "13.03.2026 23:30:00"],
        ["2026/03/01 10:00", "2026-03-13 23:30:00 UTC"],
        ["1 Mar 2026 10:00", "March 13, 2026 23:30"],
        ["1772359200", "1773444600000"],
        [
            datetime(2026, 3, 1, 10, tzinfo=UTC).astimezone(ZoneInfo("Asia/Tokyo")).isoformat(),
            "2026-03-13T23:30:00",
        ],
    ],
)
def test_times_are_read_in_other_spellings(tmp_path, cells):
    assert outcomes(tmp_path, "time", cells) == ([row["time"] for row in FIELDS], {})


@pytest.mark.parametrize(
    ("field", "separator", "cells", "message"),
    [
        ("value", ";", ["5", "1.234"], r"line 3: '1.234' in the column 'value' is ambiguous"),
        ("value", ",", ["1,234"], "line 2: '1,234' .* is ambiguous"),
        ("value", ";", ["1.5", "1,5"], "line 3: '1,5' .* not written like '1.5' in line 2"),
        ("time", ",", ["01/02/2024"], "line 2: '01/02/2024' .* day or month .* ISO 8601"),
        ("time", ",", ["13/01/2024", "01/13/2024"], "line 3: .* not written like"),
        ("time", ",", ["01/02/24"], "line 2: '01/02/24' .* not a time"),
        ("time", ",", ["46082.5"], "spreadsheet's number for a date"),
        ("unit", ",", ["1.23457E+15"], "lost digits"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, field, separator, cells, message):
    with pytest.raises(InputError, match=message):
        outcomes(tmp_path, field, cells, separator)


def test_identifiers_stay_text(tmp_path):
    units = ["007", "NA", "12345678901234567890123", "1e5", "17.0"]
    assert outcomes(tmp_path, "unit", units) == (units, {})
    assert outcomes(tmp_path, "unit", ["17.0", "18.0"]) == (["17", "18"], {})
    assert outcomes(tmp_path, "id", ["NA", "o-1"]) == ([None, "o-1"], {})


def test_a_bad_cell_or_line_is_one_reject_with_its_number(tmp_path):
    values, rejects = outcomes(tmp_path, "value", ["1", "about 2", "3"])
    assert (values, list(rejects)) == ([1, 3], [3])
    records, rejects = read(saved(tmp_path, "a.jsonl", b"\n{\xff\n" + JSONL.encode()))
    assert (records, list(rejects)) == (READ, [2])


def test_a_slip_among_numbers_is_text_and_is_reported(tmp_path, capsys):
    rows = [FIELDS[0] | {"age": age} for age in ["31"] * 20 + ["old"]]
    records, _ = read(saved(tmp_path, "a.csv", pl.DataFrame(rows).write_csv()))
    assert [record["features"]["age"] for record in records] == [31] * 20 + ["old"]
    assert "line 22: 'old'" in capsys.readouterr().err


@pytest.mark.parametrize("slip", ["Add-to-cart", "add-to-cart.", "add\u2013to-cart"])
def test_a_second_spelling_is_kept_and_reported(tmp_path, capsys, slip):
    events = ["add-to-cart", slip, "add-to-cart"]
    assert outcomes(tmp_path, "event", events) == (events, {})
    assert f"line 3: {slip!r} in the column 'event' is nearly" in capsys.readouterr().err


def test_a_header_alone_holds_no_events(tmp_path):
    assert read(saved(tmp_path, "a.csv", CSV.splitlines()[0])) == ([], {})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CSV.replace("unit", "units"), "no column 'unit'. Did you mean 'units'"),
        ("a.csv", CSV.replace("age", "arm"), "2 columns called 'arm'"),
        ("a.csv", CSV.replace('"', ""), "line 3: the header has 10 cells, and this line 11"),
        ("a.csv", CSV + "18,e", "line 4: .* this line 2"),
        ("a.csv", CSV.replace("007,e", '"007,e'), "line 2: "),
        ("a.csv", CSV.encode("utf-16"), "not UTF-8"),
        ("a.csv", "", "is empty"),
        ("a.csv.GZ", gzip.compress(CSV.encode())[:-20], "not a whole gzip file"),
        ("a.json", json.dumps(NESTED), "one JSON array"),
        ("a.parquet", CSV, "cannot be read as Parquet"),
        ("a.xlsx", CSV, "cannot be read as a workbook"),
        ("a.doc", CSV, "does not tell its format"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_broken_file_is_one_clear_error(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, name, content))
