"""Finds the metrics whose outcomes have paused while other records flow on in their topics."""

from collections.abc import Sequence
from typing import NamedTuple

from liftstream.blocks import Report, missed
from liftstream.config import Config
from liftstream.times import DAWN, USUAL_GAPS

KNOWN_RATE = 10  # outcomes, from which a metric has a usual rate
SUSPICIOUS = 5  # missing outcomes, from which time waits for the next


class Pause(NamedTuple):
    last: int
    missed: float  # at their usual share of the records
    is_outage: bool


def pauses(reports: Sequence[Report], config: Config) -> dict[str, Pause]:
    found = {}
    for name, metric in config.metrics.items():
        beats = [
            (report, own)
            for report in reports
            if (own := [report.rhythms[e] for e in metric.events if e in report.rhythms])
        ]
        rhythms = [rhythm for _, own in beats for rhythm in own]
        if (count := sum(rhythm.count for rhythm in rhythms)) < KNOWN_RATE:
            continue
        expected = sum(missed(own, report.records) for report, own in beats)
        first, last = min(each.first for each in rhythms), max(each.last for each in rhythms)
        silence = max(DAWN if report.time is None else report.time for report, _ in beats) - last
        if expected >= SUSPICIOUS:
            usual = max(config.join.lateness, USUAL_GAPS * (last - first) // count)
            found[name] = Pause(last, expected, expected >= USUAL_GAPS and silence > usual)
    return found
