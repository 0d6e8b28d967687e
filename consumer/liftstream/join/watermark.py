"""Decides how far event time has come, from the reports of every input partition.

A partition is *unknown* until it reports, *active* while it has unread or recent records, and
*quiet* once it has been drained for a while. The first two hold time back. A quiet one follows its
*leader*, but only to a time that the leader had reached before the quiet one was seen drained: an
old report from a worker that has since died vouches for nothing new.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from liftstream.blocks import Completion, Kind, Report
from liftstream.config import Config
from liftstream.join.rhythms import pauses
from liftstream.times import DAWN, NEVER

TIMED: tuple[Kind, ...] = ("assignments", "outcomes", "profiles")  # requests have no say in time


class Lead(NamedTuple):
    time: int
    reached_at: int


class Follower(Struct):
    time: int
    next: Lead


class Inputs(Struct):
    reports: dict[str, Report] = field(default_factory=dict)
    followers: dict[str, Follower] = field(default_factory=dict)

    def observe(self, reports: Iterable[Report], config: Config) -> None:
        for report in reports:
            self.reports[report.source] = report
            if report.quiet_at is None:
                self.followers.pop(report.source, None)
        for topic, own in self.topics().items():
            lead = self._lead(topic, own, config)
            for report in own:
                if report.quiet_at is not None:
                    follower = self.followers.setdefault(report.source, Follower(DAWN, lead))
                    for candidate in (follower.next, lead):
                        if candidate.reached_at < report.quiet_at:
                            follower.time, follower.next = max(follower.time, candidate.time), lead

    def watermark(self, config: Config, kinds: Sequence[Kind]) -> int:
        """No record of these kinds that is on time can now be earlier than this."""
        if not self._are_known(config, kinds):
            return DAWN
        paused = pauses(self.topics().values(), config) if "outcomes" in kinds else ()
        pause = min((each.last for each in paused), default=NEVER)
        return min(self.allowed(report, pause, config) for report in self.of(*kinds))

    def completion(self, config: Config, until: int) -> Completion | None:
        """Set once every partition has been read to its end under this ``until``."""
        ends = {source: r.end for source, r in self.reports.items() if r.until == until}
        is_read = all(report.source in ends for report in self.of(*TIMED))
        return Completion(until, ends) if is_read and self._are_known(config, TIMED) else None

    def observed_since(self, metric: str) -> int:
        """Units assigned before this time may have had outcomes that were never read."""
        bounds = [DAWN, *(r.since.get(metric, NEVER) for r in self.of("assignments", "outcomes"))]
        for reports in self.topics().values():
            oldest = min((r.first for r in reports if r.first is not None), default=NEVER)
            bounds += (
                r.first if r.cut == "start" and r.first is not None else oldest
                for r in reports
                if r.cut != "no" and "outcomes" in r.kinds
            )
        return max(bounds)

    def of(self, *kinds: Kind) -> list[Report]:
        return [r for r in self.reports.values() if any(kind in r.kinds for kind in kinds)]

    def topics(self) -> dict[str, list[Report]]:
        topics: dict[str, list[Report]] = {}
        for _, report in sorted(self.reports.items()):
            topics.setdefault(report.topic, []).append(report)
        return topics

    def is_quiet(self, topic: str) -> bool:
        reports = self.topics()[topic]
        return _is_whole(reports) and all(report.quiet_at is not None for report in reports)

    def _lead(self, topic: str, reports: list[Report], config: Config) -> Lead:
        """What a quiet partition follows: its topic, or another where all of its own is quiet."""
        own = latest(reports)
        if not self.is_quiet(topic):
            return own
        if "outcomes" not in reports[0].kinds:
            delivered = any(report.records for report in reports)
            return max(own, latest(self.of("outcomes"))) if delivered else own
        if config.join.max_silence is None:
            return own
        time, reached_at = latest(self.of(*TIMED))
        return max(own, Lead(time - config.join.max_silence, reached_at))

    def allowed(self, report: Report, pause: int, config: Config) -> int:
        """The watermark as far as one partition is concerned, given the earliest pause."""
        follower, limit = self.followers.get(report.source), config.join.max_silence
        time = max(
            DAWN if report.time is None else report.time, follower.time if follower else DAWN
        )
        hold = min(pause, NEVER if report.hold is None else report.hold)
        if limit is not None and hold < NEVER:
            hold = max(hold, latest(self.of(*TIMED)).time - limit)
        return max(
            min(time, hold) - config.join.lateness, DAWN if report.until is None else report.until
        )

    def knows(self, topic: str) -> bool:
        reports = [report for report in self.reports.values() if report.topic == topic]
        # While workers read a topic in different ways, one may be missing what another has mended.
        return len({report.recipe for report in reports}) == 1 and _is_whole(reports)

    def _are_known(self, config: Config, kinds: Sequence[Kind]) -> bool:
        return all(self.knows(mapping.topic) for kind in kinds for mapping in getattr(config, kind))


def latest(reports: Iterable[Report]) -> Lead:
    leads = (Lead(report.time, report.moved_at) for report in reports if report.time is not None)
    return max(leads, default=Lead(DAWN, 0))


def _is_whole(reports: list[Report]) -> bool:
    return len(reports) >= max(report.partitions for report in reports)
