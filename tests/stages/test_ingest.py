import json

import msgspec
import pytest

from tests.support.events import START
from tests.support.stages import Stages

SETTINGS = {"metrics": {"spend": {"event": "purchase", "aggregate": "sum", "window": "60s"}}}
ASSIGNMENT = {"unit": "u", "experiment": "e", "arm": "control", "time": START}
OUTCOME = {"unit": "u", "event": "purchase", "value": 2.5, "time": START + 1}


def joined(folder, assignments, outcomes):
    stages = Stages(folder, SETTINGS, until=START + 60)
    stages.read(("assignments", 0), assignments)
    stages.read(("outcomes", 0), outcomes)
    stages.finish()
    return stages.records


def test_a_number_and_its_text_are_one_unit_but_leading_zeros_count(tmp_path):
    assignments = [ASSIGNMENT | {"unit": unit} for unit in (17, "007")]
    records = joined(tmp_path, assignments, [OUTCOME | {"unit": unit} for unit in ("17", 7)])
    assert {row["unit"]: row["y"] for row in records["joined"]} == {"17": 2.5, "007": 0}


def test_features_come_out_as_they_went_in(tmp_path):
    features = {"age": 31, "city": "Zürich", "code": "007", "member": True, "share": 0.25}
    records = joined(tmp_path, [ASSIGNMENT | {"features": features | {"lost": None}}], [])
    assert json.dumps(records["joined"][0]["x"]) == json.dumps(features)


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (b"{", "truncated"),
        (b'{"unit": "\xff"}', "UTF-8"),
        (None, "empty"),
        (b"[1]", "not an object"),
        (b'{"a":' + b"[" * 100_000, "recursion"),
        (OUTCOME | {"padding": "x" * 2_000_000}, "over 2,000,000 bytes"),
        (OUTCOME | {"unit": ""}, "`unit` is missing"),
        (OUTCOME | {"time": "yesterday"}, "not a time"),
        (OUTCOME | {"time": True}, "not a time"),
        (OUTCOME | {"value": "NaN"}, "`value`: Expected"),
        (OUTCOME | {"value": 1e300}, "`value`: Expected"),
        (OUTCOME | {"value": None}, "`value` is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_record_is_rejected_by_its_cause_and_stops_nothing(tmp_path, broken, cause):
    records = joined(tmp_path, [ASSIGNMENT], [OUTCOME, broken, OUTCOME | {"value": "1.5"}])
    assert [row["y"] for row in records["joined"]] == [4]
    (reject,) = records["rejects"]
    assert reject["offset"] == 1
    assert cause in reject["reason"]


def test_a_record_that_would_outgrow_a_message_as_json_is_rejected(tmp_path):
    formats = {"assignments": {"topic": "assignments", "format": "msgpack"}}
    stages = Stages(tmp_path, SETTINGS | formats)
    swollen = ASSIGNMENT | {"features": {"note": "\0" * 170_000}}
    stages.read(("assignments", 0), [msgspec.msgpack.encode(swollen)])
    assert "as JSON" in stages.records["rejects"][0]["reason"]


@pytest.mark.parametrize(("field", "limit"), [("arm", 31), ("experiment", 1_000)])
def test_names_past_their_limit_are_rejected_and_stop_nothing(tmp_path, field, limit):
    junk = [ASSIGNMENT | {"unit": number, field: f"junk-{number}"} for number in range(1_100)]
    stages = Stages(tmp_path, SETTINGS, until=START + 60, learning=field == "arm")
    stages.read(("assignments", 0), [*junk, junk[0] | {"unit": "one more"}])
    stages.finish()
    assert len(stages.records["joined"]) == limit + 1
    assert len(stages.records["rejects"]) == stages.tally.assignments.unreadable == 1_100 - limit
    assert field in stages.records["rejects"][0]["reason"]
