"""The estimators that a model runs."""

from collections.abc import Mapping
from typing import Any

from liftstream.columns import Floats
from liftstream.errors import InputError
from liftstream.learn import registry
from liftstream.learn.blend import Blend, Forecast, forecast
from liftstream.learn.envelope import copied
from liftstream.plugin import Batch, Estimator, State

Choices = Mapping[str, Mapping[str, Any]]
"""Estimators by name, each with its parameters."""
DEFAULT_ESTIMATORS = ("aipw", "forest", "dr-learner")


class Panel:
    def __init__(self, choices: Choices, seed: int) -> None:
        self._seed = seed
        self.choices: dict[str, dict[str, Any]] = {}
        self._running: dict[str, Estimator] = {}
        self._stopped: dict[str, State] = {}
        self._blends: list[Blend] = []
        self.use(choices)

    def use(self, choices: Choices) -> bool:
        """Says whether anything changed. An estimator with new parameters starts anew."""
        wanted = _without_auto(choices)
        if wanted == self.choices:
            return False
        running = {name: registry.estimator(name, self._seed, wanted[name]) for name in wanted}
        for name, estimator in self._running.items():
            self._stopped[name] = {"parameters": self.choices[name], "state": estimator.state()}
        for name, estimator in running.items():
            kept = self._stopped.pop(name, None)
            if kept and kept["parameters"] == wanted[name]:
                estimator.restore(kept["state"])
        before = {name: self.choices[name] for name in self.scorers()}
        self.choices, self._running = wanted, running
        if before != {name: wanted[name] for name in self.scorers()}:
            self._blends = []
        return True

    def scorers(self) -> dict[str, Estimator]:
        return {name: each for name, each in self._running.items() if each.predicts()}

    def explainers(self) -> dict[str, Estimator]:
        return {name: each for name, each in self._running.items() if each.explains()}

    def reporters(self) -> dict[str, Estimator]:
        """Copies of the estimators that report effects, which the caller may teach."""
        copies = {name: self.new(name) for name in self.reporting()}
        for name, copy in copies.items():
            copy.restore(copied(self._running[name].state()))
        return copies

    def reporting(self) -> Choices:
        running = self._running.items()
        return {name: self.choices[name] for name, each in running if each.reports_effects()}

    def new(self, name: str) -> Estimator:
        return registry.estimator(name, self._seed, self.choices[name])

    def weights(self) -> list[Floats]:
        """For each treatment, the weight of each scorer."""
        return [blend.weights for blend in self._blends]

    def judge(self, batch: Batch) -> dict[int, Forecast]:
        """Weighs the scorers on rows that they are yet to learn. Returns their forecasts."""
        scorers, forecasts = self.scorers(), {}
        self._blends += [Blend(len(scorers)) for _ in range(len(self._blends) + 1, batch.arms)]
        for arm, blend in enumerate(self._blends, 1):
            if made := forecast(scorers, self.weights(), batch.x, arm):
                forecasts[arm] = made
                if len(scorers) > 1 and scorers.keys() <= made.by_estimator.keys():
                    blend.learn([made.by_estimator[name] for name in scorers], batch.contrast(arm))
        return forecasts

    def learn(self, batch: Batch) -> None:
        for estimator in self._running.values():
            estimator.learn(batch)

    def adapt(self, arm: int) -> None:
        for estimator in self._running.values():
            estimator.adapt(arm)
        if arm <= len(self._blends):
            self._blends[arm - 1] = Blend(len(self.scorers()))

    def forget(self) -> None:
        """Starts every estimator anew, for rows that are encoded anew."""
        self._running = {name: self.new(name) for name in self._running}
        self._stopped = {}

    def state(self) -> State:
        return {
            "running": {name: each.state() for name, each in self._running.items()},
            "stopped": self._stopped,
            "blends": [blend.state() for blend in self._blends],
        }

    def restore(self, state: State) -> None:
        for name, estimator in self._running.items():
            estimator.restore(state["running"][name])
        self._stopped = state["stopped"]
        self._blends = [Blend(0) for _ in state["blends"]]
        for blend, learned in zip(self._blends, state["blends"], strict=True):
            blend.restore(learned)


def _without_auto(choices: Choices) -> dict[str, dict[str, Any]]:
    """``auto`` is always the blend of the others. Named alone, it stands for the defaults."""
    if choices.get("auto"):
        raise InputError(
            f"'auto' has no parameter {next(iter(choices['auto']))!r}. "
            "Name the estimator that takes it."
        )
    if not choices:
        raise InputError(f"Name at least one estimator, such as {DEFAULT_ESTIMATORS[0]!r}.")
    names = [name for name in choices if name != "auto"] or DEFAULT_ESTIMATORS
    return {name: dict(choices.get(name, {})) for name in sorted(names)}
