"""Finds the metrics whose outcomes have paused while other records flow on in their topic."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from liftstream.blocks import Report, missed
from liftstream.config import Config
from liftstream.times import DAWN, USUAL_GAPS

KNOWN_RATE = 10  # outcomes, from which a metric has a usual rate
SUSPICIOUS = 5  # missing outcomes, from which time waits for the next


class Pause(NamedTuple):
    topic: str
    metric: str
    last: int
    missed: float  # at their usual share of the records
    is_outage: bool


def pauses(topics: Iterable[Sequence[Report]], config: Config) -> Iterator[Pause]:
    for reports in topics:
        for name, metric in config.metrics.items():
            beats = [
                (report, own)
                for report in reports
                if (own := [report.rhythms[e] for e in metric.events if e in report.rhythms])
            ]
            rhythms = [rhythm for _, own in beats for rhythm in own]
            count = sum(rhythm.count for rhythm in rhythms)
            expected = sum(missed(own, report.records) for report, own in beats)
            if count < KNOWN_RATE or expected < SUSPICIOUS:
                continue
            first, last = min(each.first for each in rhythms), max(each.last for each in rhythms)
            silence = max(report.time or DAWN for report, _ in beats) - last
            # A pause as long as one that ended by itself, such as a night, is no news.
            longest = min(max(rhythm.longest for rhythm in own) for _, own in beats)
            usual = max(config.join.lateness, USUAL_GAPS * (last - first) // count, 2 * longest)
            is_outage = expected >= USUAL_GAPS and silence > usual
            yield Pause(reports[0].topic, name, last, expected, is_outage)
