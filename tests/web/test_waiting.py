"""The join says what time is waiting for."""

import pytest

from liftstream.times import SECOND
from tests.stages.test_outages import ASSIGNMENTS, OUTCOMES, SETTINGS, flow, other_event, other_unit
from tests.support.events import START
from tests.support.stages import Stages


def wait(stages):
    stages.settle()
    said = stages.joins[0].status().wait
    return said.reason, said.is_held


def test_it_names_the_input_that_holds_time_at_each_stage_of_a_start(tmp_path):
    stages = Stages(tmp_path, SETTINGS)
    stages.read(ASSIGNMENTS, [{"unit": 1, "experiment": "e", "arm": "a", "time": START + 60}])
    assert "every partition of 'outcomes'" in wait(stages)[0]
    stages.rest()
    assert wait(stages) == ("Time waits for the first record of 'outcomes'.", True)
    stages.read(OUTCOMES, [{"unit": n, "event": "purchase", "time": START} for n in range(9)])
    reached = "which has reached 2023-11-14 22:13:20 UTC."
    assert wait(stages) == (f"Time follows 'outcomes', {reached}", False)
    stages.report(ASSIGNMENTS, until=(START + 60) * SECOND)
    assert f"the slowest input: partition 0 of 'outcomes', {reached}" in wait(stages)[0]
    stages.rest()
    reason, is_held = wait(stages)
    assert "'outcomes', which has been silent since 2023-11-14 22:13:20 UTC" in reason
    assert is_held


@pytest.mark.parametrize(
    ("change", "words"),
    [(other_unit, "could not be read"), (other_event, "the next outcome of 'bought'")],
)
def test_it_names_an_outage_within_a_topic_that_flows_on(tmp_path, change, words):
    stages = Stages(tmp_path, SETTINGS)
    flow(stages, 0, 500, views=5)
    assert not wait(stages)[1]
    flow(stages, 500, 1_000, change, views=5)
    reason, is_held = wait(stages)
    assert words in reason
    assert is_held
