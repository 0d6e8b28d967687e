"""The learn stage of one share of the experiments.

Its state is saved only now and then. A runner restores it by giving it the same blocks again, along
with ``published``, which it must keep with every output: nothing is then said twice.
"""

import sys
from collections.abc import Iterable, Sequence
from itertools import chain

from msgspec import Struct, field, json

from liftstream.alerts import Numbered
from liftstream.blocks import Completion, Progress, RowBlock, Rows
from liftstream.columns import groups
from liftstream.config import Config
from liftstream.errors import StateError
from liftstream.learn.fates import FateWatch
from liftstream.learn.gate import Gate
from liftstream.learn.intake import Enrolments, Intake
from liftstream.learn.study import Study, StudyState
from liftstream.output import Output
from liftstream.state.store import Store
from liftstream.tally import Tally
from liftstream.times import DAWN, NEVER, SECOND

# Results go out once a second, or less often where that would pass either of these rates.
STUDIES_A_SECOND, MODEL_BYTES_A_SECOND = 20, 1_000_000

Name = tuple[str, str]  # of a study: its experiment and metric


class Published(Struct):
    """The counts up to which results have gone out."""

    estimates: dict[str, int] = field(default_factory=dict)  # by study
    alerts: dict[str, int] = field(default_factory=dict)  # by kind and subject
    controls: dict[str, str] = field(default_factory=dict)  # of the experiments that have learned
    completion: Completion | None = None


class LearnState(Struct):
    senders: dict[int, Progress] = field(default_factory=dict)
    fates: FateWatch = field(default_factory=FateWatch)


class Learn:
    def __init__(
        self,
        config: Config,
        partition: int,
        store: Store,
        published: Published,
        pace: int = sys.maxsize,
    ) -> None:
        """A step learns as many rows as it lets in, and ``pace`` more. So a long span is
        spread over many steps, and learning still keeps up."""
        self._config, self._partition, self._store, self._pace = config, partition, store, pace
        self.published = published
        for experiment, control in published.controls.items():
            if config.experiment(experiment).control != control:
                raise StateError(
                    f"experiments.{experiment}.control: the stored models compare with "
                    f"{control!r}. Put that back, or start afresh with `liftstream reset`."
                )
        self._state = store.load("learn", LearnState) or LearnState()
        self._gate, self._intake = Gate(store, "rows", Rows), Intake(config, store)
        saved = (store.load(key, StudyState) for key in store.keys("study/"))
        self._studies = {
            (state.experiment, state.metric): Study.restore(config, state)
            for state in saved
            if state and state.metric in config.metrics
        }
        self._unsaved: set[Name] = set()
        self._unpublished = set(self._studies)
        self._publish_at, self._has_rows_left = 0, bool(self._studies)
        is_changed = any(study.is_changed for study in self._studies.values())
        self._completed = None if is_changed else published.completion

    def busy(self, now: int) -> bool:
        """Whether a step would have work to do even without input."""
        return self._is_behind() or (bool(self._unpublished) and now >= self._publish_at)

    def step(self, blocks: Sequence[RowBlock], now: int, output: Output) -> None:
        self._receive(blocks, output)
        watermark, entered = self._watermarks()
        if entered > self._intake.gate.released:
            self._announce(self._intake.release(entered), output)
        if watermark > self._gate.released or self._has_rows_left:
            self._learn(watermark, output)
        completion = self._completion()
        if completion and completion != self._completed:
            self._complete(output)
            self._completed = self.published.completion = completion
            output.completions[self._partition] = completion
        elif self._unpublished and now >= self._publish_at:
            self._publish_news(now, output)
        if not self._has_rows_left:
            self._free_ended()

    def save(self) -> None:
        self._gate.save()
        self._intake.save()
        self._store.save("learn", self._state)
        while self._unsaved:
            name = self._unsaved.pop()
            self._store.save(f"study/{_key(*name)}", self._studies[name].state())

    def _receive(self, blocks: Sequence[RowBlock], output: Output) -> None:
        senders = self._state.senders
        self._gate.add([block.rows for block in blocks if block.rows])
        self._intake.gate.add([block.entries for block in blocks if block.entries])
        for block in blocks:
            if block.rows:
                self._completed = None
            if block.progress:
                senders[block.progress.sender] = block.progress
                # Block by block, so that reading them again gives the same alerts.
                if self._partition == 0 and (time := self._watermarks()[0]) > DAWN:
                    tally = sum((sender.tally for sender in senders.values()), Tally())
                    self._announce(self._state.fates.watch(tally, time), output)

    def _watermarks(self) -> tuple[int, int]:
        """Up to when every join has sent its rows, and its entries."""
        senders = self._state.senders.values()
        if len(senders) < self._config.partitions:
            return DAWN, DAWN
        return min(each.watermark for each in senders), min(each.entered for each in senders)

    def _is_behind(self) -> bool:
        watermark, entered = self._watermarks()
        is_held = watermark > self._gate.released or entered > self._intake.gate.released
        return is_held or self._has_rows_left

    def _completion(self) -> Completion | None:
        """What every join has completed, once all that they sent is released."""
        done = [each.completion for each in self._state.senders.values() if each.completion]
        if len(done) < self._config.partitions or len({each.until for each in done}) > 1:
            return None
        ends = {source: min(each.ends.get(source, -1) for each in done) for source in done[0].ends}
        return None if self._is_behind() else Completion(done[0].until, ends)

    def _learn(self, watermark: int, output: Output) -> None:
        released = self._gate.release(watermark) if watermark > self._gate.released else None
        room = self._pace + len(released or ())
        for name, rows in self._by_study(released).items():
            if name not in self._studies:
                self._studies[name] = Study.start(self._config, *name)
            self._studies[name].add(rows)
            self._unsaved.add(name)
        for name, study in self._studies.items():
            if taken := study.learn(self._gate.released, room):
                room -= taken
                self._unsaved.add(name)
                self._unpublished.add(name)
                self._fix_control(study)
                for label, seconds in study.model.plugin_seconds().items():
                    output.plugin_seconds[label] += seconds
            self._announce(study.alerts(), output)
        self._has_rows_left = not room

    def _fix_control(self, study: Study) -> None:
        if study.model.n:
            self.published.controls[study.experiment] = study.arms[0]

    def _free_ended(self) -> None:
        """Drops the studies that can get no more rows. Their last models go on scoring."""
        config = self._config
        horizon = self._gate.released - config.retention - config.windows[-1] - config.join.lateness
        for name in self._studies.keys() - self._unpublished:
            if (end := config.experiment(name[0]).end) is not None and end <= horizon:
                del self._studies[name]
                self._unsaved.discard(name)
                self._store.delete(f"study/{_key(*name)}")
                self.published.controls.pop(name[0], None)

    def _by_study(self, rows: Rows | None) -> dict[Name, Rows]:
        if not rows:
            return {}
        experiments, metrics = rows.experiment.words, rows.metric.words
        shares = {
            (experiments[code // len(metrics)], metrics[code % len(metrics)]): share
            for code, share in groups(rows.experiment.codes * len(metrics) + rows.metric.codes)
        }
        return {
            name: rows if len(shares) == 1 else rows[share]
            for name, share in shares.items()
            if name[1] in self._config.metrics
        }

    def _complete(self, output: Output) -> None:
        """Publishes results over every closed row, from copies, so that a later run goes on as if
        this one had not stopped."""
        enrolments, alerts = self._intake.finish()
        self._announce(alerts, output)
        rest = self._by_study(self._gate.rest())
        for name in sorted(self._studies.keys() | rest.keys()):
            if name in self._studies:
                copy = Study.restore(self._config, self._studies[name].state())
            else:
                copy = Study.start(self._config, *name)
            if name in rest:
                copy.add(rest[name])
            copy.learn(NEVER)
            self._fix_control(copy)
            if copy.model.n >= self.published.estimates.get(_key(*name), 0):
                self._publish(copy, enrolments, output)
            self._announce(copy.alerts(ending=True), output, covering=copy.model.n)
        self._unpublished = set()

    def _announce(self, alerts: Iterable[Numbered], output: Output, covering: int = 0) -> None:
        told = self.published.alerts
        keyed = [
            (_key(a.kind, a.experiment, a.metric, a.estimator), count, a) for count, a in alerts
        ]
        for key, count, alert in [each for each in keyed if each[1] > told.get(each[0], -1)]:
            # An ending's last span is learned again in another order, and may raise this later.
            told[key] = max(count, covering)
            output.alerts.append(alert)

    def _publish_news(self, now: int, output: Output) -> None:
        due = [
            study
            for name in sorted(self._unpublished)
            if (study := self._studies[name]).model.n + study.is_changed
            > self.published.estimates.get(_key(*name), 0)
        ]
        size = sum(self._publish(study, self._intake.enrolments, output) for study in due)
        self._announce(chain.from_iterable(study.alerts() for study in due), output)
        pause = max(1, len(due) / STUDIES_A_SECOND, size / MODEL_BYTES_A_SECOND)
        self._unpublished, self._publish_at = set(), now + int(pause * SECOND)

    def _publish(self, study: Study, enrolments: Enrolments, output: Output) -> int:
        """Returns the size of the published model."""
        self.published.estimates[_key(study.experiment, study.metric)] = study.model.n
        enrolment = enrolments.get(study.experiment)
        estimates = study.estimates(split_failed=enrolment is not None and enrolment.failed)
        output.estimates += estimates
        output.evaluations += (evaluations := study.evaluations())
        output.notes += study.standings(estimates, evaluations)
        if model := study.published_model():
            output.models.append(model)
        study.is_changed = False
        return len(model.predictor) if model else 0


def _key(*names: str | None) -> str:
    return json.encode(names).decode()
