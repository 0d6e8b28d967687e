"""Watches how units enter one experiment, a window before any of their outcomes is known.

First assignments are counted in the order of time, in *rounds* of at least ``lateness`` and a
hundred units, which the assignments alone decide.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field

from liftstream.alerts import Numbered, make_alert
from liftstream.blocks import CROSSOVER, FIRST, WITHDRAWN, Entries
from liftstream.columns import groups, order_by
from liftstream.config import Config
from liftstream.config.settings import Period
from liftstream.episodes import Excess
from liftstream.learn.sample_ratio import is_mismatch, written_by_arm
from liftstream.times import DAY, NEVER, format_time

ROUND_ENTRIES, MAX_ROUND_ENTRIES = 100, 1_000_000
RECENT_UNITS = 10_000
# Bayes factors. A true split ever reaches one with a chance of its inverse.
OVERALL_EVIDENCE, RECENT_EVIDENCE = 200, 100_000
LONGEST_JOB = 2 * DAY  # an arm that is absent for longer is missing


class Counts(Struct):
    since: int = NEVER
    arms: dict[str, int] = field(default_factory=dict)

    def add(self, firsts: Entries) -> None:
        self.since = min(self.since, int(firsts.assigned.min()))
        for arm, rows in firsts.arm.groups():
            self.arms[arm] = self.arms.get(arm, 0) + len(rows)


class Enrolment(Struct):
    experiment: str
    waiting: list[Entries] = field(default_factory=list)
    episodes: dict[str, int] = field(default_factory=dict)  # by kind of alert
    failed: bool = False  # the split was found broken, in any period

    # Of the split's current period.
    period_start: int | None = None
    overall: Counts = field(default_factory=Counts)
    recent: Counts = field(default_factory=Counts)  # lest a long true past hide a new fault
    untested: dict[str, int] = field(
        default_factory=dict
    )  # when each arm first came since the test
    mismatched: bool = False
    in_job: bool = False

    units: int = 0
    crossovers: int = 0
    crossing: Excess = field(default_factory=Excess)

    def add(self, entries: Entries) -> Iterator[Numbered]:
        """An entry that was withdrawn comes together with its withdrawal."""
        withdrawn = entries.identity[entries.kind == WITHDRAWN]
        if firsts := entries[(entries.kind == FIRST) & ~np.isin(entries.identity, withdrawn)]:
            self.waiting.append(firsts)
        crossovers = int(np.count_nonzero(entries.kind == CROSSOVER))
        return self._count_crossovers(len(firsts), crossovers, int(entries.assigned.max()))

    def watch(self, config: Config, complete: int) -> Iterator[Numbered]:
        """Takes the finished rounds, given that every entry up to a time is waiting."""
        if not config.experiment(self.experiment).split:
            self.waiting = []
        duration = config.join.lateness
        if not self.waiting or (
            self.waiting[0].time.min() + duration > complete
            and sum(map(len, self.waiting)) < MAX_ROUND_ENTRIES
        ):
            return
        entries = Entries.concat(self.waiting)
        entries = entries[order_by(entries.time, entries.identity)]
        # An entry ends a burst when the next is more than the lateness away.
        ends_burst = np.diff(entries.time, append=complete) > duration
        start = 0
        while start < len(entries):
            by_time = int(entries.time.searchsorted(entries.time[start] + duration, "right"))
            stop = min(max(by_time, start + ROUND_ENTRIES), start + MAX_ROUND_ENTRIES)
            if self.in_job and ends_burst[start:stop].any():
                stop = start + int(ends_burst[start:stop].argmax()) + 1
            if complete == NEVER:
                stop = min(stop, len(entries))
            if stop > len(entries) or (stop == len(entries) and not ends_burst[-1]):
                break
            yield from self._take(entries[start:stop], config, bool(ends_burst[stop - 1]))
            start = stop
        self.waiting = [entries[start:]] if start < len(entries) else []

    def _take(self, firsts: Entries, config: Config, ends_burst: bool) -> Iterator[Numbered]:
        settings = config.experiment(self.experiment)
        for index, rows in groups(settings.period_of(firsts.assigned)):
            if index >= 0:
                yield from self._count(firsts[rows], settings.periods[index], ends_burst)

    def _count(self, firsts: Entries, period: Period, ends_burst: bool) -> Iterator[Numbered]:
        start, time = int(firsts.assigned.min()), int(firsts.assigned.max())
        if self.period_start is None or period.start > self.period_start:
            self.period_start, self.overall, self.recent = int(period.start), Counts(), Counts()
            self.untested, self.mismatched = {}, False
        elif period.start < self.period_start:
            return
        self.overall.add(firsts)
        self.recent.add(firsts)
        self.untested = dict.fromkeys(firsts.arm.words, start) | self.untested
        self.in_job = written_by_arm(firsts.arm.codes[np.argsort(firsts.assigned, kind="stable")])
        if self.untested.keys() >= period.shares.keys():
            job_is_over = ends_burst
        else:
            job_is_over = time - min(self.untested.values()) > LONGEST_JOB
        if self.in_job and not job_is_over:
            return
        self.untested = {}
        for counts, evidence in ((self.overall, OVERALL_EVIDENCE), (self.recent, RECENT_EVIDENCE)):
            if not self.mismatched and is_mismatch(counts.arms, period.shares, evidence):
                self.mismatched = self.failed = True
                yield self._alert("sample_ratio", time, self._mismatch(counts, period))
        if sum(self.recent.arms.values()) >= RECENT_UNITS:
            self.recent = Counts()

    def _mismatch(self, counts: Counts, period: Period) -> str:
        units = sum(counts.arms.values())
        arms = ", ".join(
            f"{arm!r} has {counts.arms.get(arm, 0) / units:.1%} (planned {share:.1%})"
            for arm, share in sorted(period.shares.items())
        )
        return (
            f"The split is broken: of the {units:,} units since {format_time(counts.since)}, "
            f"{arms}. Do not trust the estimates until you know why: check the assigner, and "
            "whether one arm's records are being lost. If the split was changed on purpose, "
            "add the change to its schedule."
        )

    def _count_crossovers(self, units: int, crossovers: int, time: int) -> Iterator[Numbered]:
        self.units, self.crossovers = self.units + units, self.crossovers + crossovers
        if recent := self.crossing.begins(self.crossovers, self.units):
            crossovers, units = recent
            yield self._alert(
                "crossover",
                time,
                f"Up to {format_time(time)}, {crossovers:,} assignments gave a unit another arm "
                f"than its first, while {units:,} units entered. Each stays in its first arm, so "
                "effects look smaller than they are. Make the assigner give a unit the same arm "
                "every time.",
            )

    def _alert(self, kind: str, time: int, message: str) -> Numbered:
        episode = self.episodes[kind] = self.episodes.get(kind, 0) + 1
        return episode, make_alert(kind, self.experiment, None, episode, time, message)
