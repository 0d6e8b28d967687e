"""The learn stage of one share of the experiments.

Its state is saved only now and then. A runner restores it by giving it the same blocks again, along
with ``published``, which it must keep with every output: nothing is then said twice.
"""

from collections.abc import Sequence

from msgspec import Struct, field, json

from liftstream.blocks import Completion, RowBlock, Rows
from liftstream.columns import groups
from liftstream.config import Config
from liftstream.learn.study import Study, StudyState
from liftstream.output import Output
from liftstream.state.store import Store
from liftstream.state.timeline import Timeline
from liftstream.times import DAWN, NEVER, SECOND

STEP_ROWS = 100_000
# Results go out once a second, or less often where that would pass either of these rates.
STUDIES_A_SECOND, MODEL_BYTES_A_SECOND = 20, 1_000_000


class Published(Struct, array_like=True):
    """The counts of rows up to which a study's results have gone out."""

    estimates: int = 0
    alerts: dict[str, int] = field(default_factory=dict)  # by kind


class LearnState(Struct):
    senders: dict[int, RowBlock] = field(default_factory=dict)  # each one's last, without rows
    released: int = DAWN


class Learn:
    def __init__(
        self, config: Config, partition: int, store: Store, published: dict[str, Published]
    ) -> None:
        self._config, self._partition, self._store = config, partition, store
        self.published = published
        self._state = store.load("learn", LearnState) or LearnState()
        self._held = Timeline(store, "held", Rows)
        saved = {key: store.load(key, StudyState) for key in store.keys("study/")}
        self._studies = {
            key: Study.restore(config, state)
            for key, state in saved.items()
            if state and state.metric in config.metrics
        }
        self._unsaved: set[str] = set()
        self._unpublished = {k for k, study in self._studies.items() if self._is_news(k, study)}
        self._publish_at = 0
        self._completed: Completion | None = None

    def busy(self, now: int) -> bool:
        """Whether a step would have work to do even without input."""
        publishing = bool(self._unpublished) and now >= self._publish_at
        return publishing or self._watermark() > self._state.released

    def step(self, blocks: Sequence[RowBlock], now: int, output: Output) -> None:
        state = self._state
        for block in blocks:
            known = state.senders.get(block.sender, block)
            watermark = max(known.watermark, block.watermark)
            state.senders[block.sender] = RowBlock(block.sender, watermark, block.completion)
        if arrived := [block.rows for block in blocks if block.rows]:
            self._held.add(Rows.concat(arrived))
            self._completed = None
        if self._watermark() > state.released:
            self._release(
                min(self._watermark(), self._held.reach(state.released, STEP_ROWS)), output
            )
        completion = self._completion()
        if completion and completion != self._completed:
            self._complete(output)
            output.completions[self._partition] = self._completed = completion
        elif self._unpublished and now >= self._publish_at:
            due = [key for key in self._unpublished if self._is_news(key, self._studies[key])]
            size = sum(self._publish(key, self._studies[key], output) for key in sorted(due))
            pause = max(1, len(due) / STUDIES_A_SECOND, size / MODEL_BYTES_A_SECOND)
            self._unpublished, self._publish_at = set(), now + int(pause * SECOND)

    def save(self) -> None:
        self._held.save()
        self._store.save("learn", self._state)
        while self._unsaved:
            key = self._unsaved.pop()
            self._store.save(key, self._studies[key].state())

    def _watermark(self) -> int:
        senders = self._state.senders.values()
        return (
            min(s.watermark for s in senders) if len(senders) == self._config.partitions else DAWN
        )

    def _completion(self) -> Completion | None:
        """What every sender has completed, once all their rows are released."""
        senders = self._state.senders.values()
        done = [sender.completion for sender in senders if sender.completion]
        if len(done) < self._config.partitions or len({each.until for each in done}) > 1:
            return None
        if self._watermark() > self._state.released:
            return None
        ends = {source: min(each.ends.get(source, -1) for each in done) for source in done[0].ends}
        return Completion(done[0].until, ends)

    def _release(self, end: int, output: Output) -> None:
        self._unsaved |= self._distribute(
            self._held.between(self._state.released, end), self._studies
        )
        self._held.discard(end)
        self._state.released = end
        for key, study in self._studies.items():
            if study.learn(end):
                self._unsaved.add(key)
                self._unpublished.add(key)
            self._announce(key, study, output)

    def _distribute(self, parts: list[Rows], studies: dict[str, Study]) -> set[str]:
        """Adds rows to their studies, starting any that are new, and returns the studies' keys."""
        if not parts:
            return set()
        rows, keys = Rows.concat(parts), set()
        metrics = len(rows.metric.words)
        for code, share in groups(rows.experiment.codes * metrics + rows.metric.codes):
            experiment, metric = (
                rows.experiment.words[code // metrics],
                rows.metric.words[code % metrics],
            )
            if metric in self._config.metrics:
                keys.add(key := "study/" + json.encode((experiment, metric)).decode())
                if key not in studies:
                    studies[key] = Study.start(self._config, experiment, metric)
                studies[key].add(rows if len(share) == len(rows) else rows[share])
        return keys

    def _complete(self, output: Output) -> None:
        """Publishes results over every closed row, from copies, so that a later run goes on as if
        this one had not stopped."""
        copies = {key: Study.restore(self._config, s.state()) for key, s in self._studies.items()}
        self._distribute(self._held.between(self._state.released, NEVER), copies)
        for key, copy in sorted(copies.items()):
            copy.learn(NEVER)
            self._announce(key, copy, output, ending=True)
            if copy.model.n >= self.published[key].estimates:
                self._publish(key, copy, output)
        self._unpublished = set()

    def _announce(self, key: str, study: Study, output: Output, ending: bool = False) -> None:
        told = self.published.setdefault(key, Published()).alerts
        news = [(n, alert) for n, alert in study.alerts(ending) if n > told.get(alert.kind, -1)]
        for n, alert in news:
            # An ending's last span is learned again in another order, and may raise this later.
            told[alert.kind] = study.model.n if ending else n
            output.alerts.append(alert)

    def _is_news(self, key: str, study: Study) -> bool:
        return study.model.n > self.published.get(key, Published()).estimates

    def _publish(self, key: str, study: Study, output: Output) -> int:
        """Returns the size of the published model."""
        self.published[key].estimates = study.model.n
        output.estimates += study.estimates()
        if model := study.published_model():
            output.models.append(model)
        return len(model.predictor) if model else 0
