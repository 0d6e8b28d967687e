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
from liftstream.times import DAWN, NEVER

TIMED: tuple[Kind, ...] = ("assignments", "outcomes")  # requests have no say in time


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
        leads = {kind: self._lead(kind, config) for kind in TIMED}
        for source, report in self.reports.items():
            if report.quiet_at is not None and report.kind in TIMED:
                lead = leads[report.kind]
                follower = self.followers.setdefault(source, Follower(DAWN, lead))
                for candidate in (follower.next, lead):
                    if candidate.reached_at < report.quiet_at:
                        follower.time, follower.next = max(follower.time, candidate.time), lead

    def watermark(self, config: Config, kinds: Sequence[Kind]) -> int:
        """No record of these kinds that is on time can now be earlier than this."""
        if not all(map(self._is_known, kinds)):
            return DAWN
        return min(self._allowed(report, config) for kind in kinds for report in self.of(kind))

    def completion(self, until: int) -> Completion | None:
        """Set once every partition has been read to its end under this ``until``."""
        ends = {source: r.end for source, r in self.reports.items() if r.until == until}
        timed = (report.source for kind in TIMED for report in self.of(kind))
        is_complete = all(map(self._is_known, TIMED)) and all(source in ends for source in timed)
        return Completion(until, ends) if is_complete else None

    def observed_since(self, metric: str) -> int:
        """Units assigned before this time may have had outcomes that were never read."""
        outcomes = self.of("outcomes")
        oldest = min((r.first for r in outcomes if r.first is not None), default=NEVER)
        cuts = [
            r.first if r.cut == "start" and r.first is not None else oldest
            for r in outcomes
            if r.cut != "no"
        ]
        added = (report.since.get(metric, NEVER) for kind in TIMED for report in self.of(kind))
        return max([DAWN, *cuts, *added])

    def of(self, kind: Kind) -> list[Report]:
        return [report for report in self.reports.values() if report.kind == kind]

    def latest(self, kind: Kind) -> Lead:
        leads = [Lead(r.time, r.moved_at) for r in self.of(kind) if r.time is not None]
        return max(leads, default=Lead(DAWN, 0))

    def is_quiet(self, kind: Kind) -> bool:
        return self._is_known(kind) and all(r.quiet_at is not None for r in self.of(kind))

    def _lead(self, kind: Kind, config: Config) -> Lead:
        """What a quiet partition follows: its topic, or the other where all of its own is quiet."""
        own = self.latest(kind)
        if not self.is_quiet(kind):
            return own
        if kind == "assignments":
            delivered = any(report.records for report in self.of(kind))
            return max(own, self.latest("outcomes")) if delivered else own
        if config.join.max_silence is None:
            return own
        time, reached_at = self.latest("assignments")
        return max(own, Lead(time - config.join.max_silence, reached_at))

    def _allowed(self, report: Report, config: Config) -> int:
        follower = self.followers.get(report.source)
        times = [DAWN, report.time, follower.time if follower else None]
        time = max(time for time in times if time is not None) - config.join.lateness
        return max(time, DAWN if report.until is None else report.until)

    def _is_known(self, kind: Kind) -> bool:
        reports = self.of(kind)
        return len(reports) >= max((report.partitions for report in reports), default=1)
