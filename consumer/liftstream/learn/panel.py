"""The estimators that a model runs."""

from collections import defaultdict
from collections.abc import Callable

from msgspec import convert
from msgspec.structs import replace

from liftstream.learn.blend import Blend, Forecast, Weights, forecast
from liftstream.learn.choices import Choice, Choices
from liftstream.learn.member import Member, Reasons, Record
from liftstream.plugin import Batch, Column, Estimator, State


class Panel:
    def __init__(self, choices: Choices, seed: int, lapses: Reasons) -> None:
        self._seed, self._lapses = seed, lapses
        self.members: dict[str, Member] = {}
        self._stopped: dict[str, Record] = {}
        self._blends: list[Blend] = []
        self.rows = 0
        self._seconds: dict[str, float] = defaultdict(float)
        self.use(choices)

    def use(self, choices: Choices) -> None:
        """An estimator with new parameters starts anew. Any other change of its choice enables it,
        and one that is no longer chosen keeps its state."""
        self._seat(choices, self._records())

    def running(self, able: Callable[[Estimator], bool]) -> dict[str, Member]:
        found = ((label, each, each.estimator) for label, each in self.members.items())
        return {label: each for label, each, own in found if own is not None and able(own)}

    def scorers(self) -> dict[str, Estimator]:
        found = ((label, each.estimator) for label, each in self.members.items())
        return {label: each for label, each in found if each is not None and each.predicts()}

    def reporting(self) -> Choices:
        return {label: self.choices[label] for label in self.running(lambda e: e.reports_effects())}

    def reporters(self) -> dict[str, Member]:
        """Copies of the estimators that report effects, which the caller may teach."""
        return {label: self.members[label].copy() for label in self.reporting()}

    def missed(self, label: str) -> int:
        """The rows that passed before it began, or while it was out."""
        return self.rows - self.members[label].rows

    def failures(self) -> Reasons:
        return {label: each.failure for label, each in self.members.items() if each.failure}

    def spent(self) -> dict[str, float]:
        """Each one's seconds of CPU time since the last call."""
        seconds, self._seconds = self._seconds, defaultdict(float)
        return seconds

    def weights(self) -> list[Weights]:
        """By treatment."""
        return [blend.weights for blend in self._blends]

    def judge(self, batch: Batch) -> dict[int, Forecast]:
        """Weighs the scorers on rows that they are yet to learn. Returns their forecasts."""
        scorers, forecasts = self.running(lambda each: each.predicts()), {}
        self._blends += [Blend() for _ in range(len(self._blends) + 1, batch.arms)]
        for arm, blend in enumerate(self._blends, 1):
            asked = ((label, each.predict(batch.x, arm)) for label, each in scorers.items())
            if made := {label: own for label, own in asked if own is not None}:
                forecasts[arm] = forecast(made, blend.weights, self.scorers())
                blend.learn(made, batch.contrast(arm))
        return forecasts

    def learn(self, batch: Batch, columns: list[Column] | None = None) -> None:
        """With ``columns``, the estimators' explanations are tried too."""
        self.rows += len(batch)
        for member in self.members.values():
            self._seconds[member.label] += member.learn(batch, columns)

    def adapt(self, arm: int) -> None:
        for member in self.members.values():
            member.adapt(arm)
        if arm <= len(self._blends):
            self._blends[arm - 1] = Blend()

    def forget(self) -> None:
        """Starts every estimator anew, for rows that are encoded anew."""
        self.rows = 0
        stopped = {label: replace(each, state=None) for label, each in self._stopped.items()}
        self._seat(self.choices, stopped | {k: each.blank() for k, each in self.members.items()})

    def _records(self) -> dict[str, Record]:
        return self._stopped | {label: each.record() for label, each in self.members.items()}

    def _seat(self, choices: Choices, records: dict[str, Record]) -> None:
        self.members = {
            label: Member(label, _continued(records.get(label), choice), self._seed, self._lapses)
            for label, choice in choices.items()
        }
        self.choices = choices
        self._stopped = {label: each for label, each in records.items() if label not in choices}
        same = {k for k in choices.keys() & records if choices[k].continues(records[k].choice)}
        for blend in self._blends:
            blend.keep([label for label in blend.weights if label in same])

    def state(self) -> State:
        return {"members": self._records(), "blends": self._blends, "rows": self.rows}

    def restore(self, state: State) -> None:
        """Goes on with its own choices, which need not be the stored ones."""
        self._blends, self.rows = convert(state["blends"], list[Blend]), state["rows"]
        self._seat(self.choices, convert(state["members"], dict[str, Record]))


def _continued(record: Record | None, choice: Choice) -> Record:
    if record is None or not choice.continues(record.choice):
        return Record(choice, None, 0, 0)
    return (
        record
        if choice == record.choice
        else Record(choice, record.state, record.arms, record.rows)
    )
