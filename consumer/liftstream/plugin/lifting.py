"""Lifts a model of one contrast to any number of arms, and to effects that change."""

import weakref
from abc import abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from liftstream.columns import Floats
from liftstream.plugin.batch import Batch, Inputs
from liftstream.plugin.comparison import Comparison
from liftstream.plugin.explaining import Column
from liftstream.plugin.handover import Handover
from liftstream.plugin.roles import Estimator, State
from liftstream_schemas.outputs import Explanation

READY_ROWS = 200
READY_ROWS_AN_ARM = 20


class PerTreatment(Estimator):
    """Keeps a comparison for each treatment, and starts another when its effect changes."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._treatments: dict[int, _Treatment] = {}

    @abstractmethod
    def new_comparison(self, seed: int) -> Comparison:
        """An untrained model of one treatment."""

    def learn(self, batch: Batch) -> None:
        self._widen(batch.arms - 1)
        for arm in range(1, batch.arms):
            self._treatments[arm].learn(batch, arm)

    def adapt(self, arm: int) -> None:
        if arm in self._treatments:
            self._treatments[arm].start_again()

    def predict(self, x: Inputs, arm: int) -> Floats | None:
        return self._treatments[arm].predict(x) if arm in self._treatments else None

    def predict_with_error(self, x: Inputs, arm: int) -> tuple[Floats | None, Floats | None]:
        if self._ready(arm):
            return self._treatments[arm].predict_with_error(x)
        return self.predict(x, arm), None

    def explain(self, columns: list[Column], arm: int) -> Explanation:
        return self._treatments[arm].model.explain(columns) if self._ready(arm) else Explanation()

    def _ready(self, arm: int) -> bool:
        return arm in self._treatments and self._treatments[arm].ready()

    def _widen(self, treatments: int) -> None:
        for arm in range(len(self._treatments) + 1, treatments + 1):
            # No cycle, so that an estimator that is replaced frees its arrays at once.
            new = partial(type(self).new_comparison, weakref.proxy(self), self.seed + arm)
            self._treatments[arm] = _Treatment(new)

    def state(self) -> State:
        return {"treatments": [t.state(t.model.state()) for t in self._treatments.values()]}

    def scoring_state(self) -> State:
        return {"treatments": [t.state(t.model.scoring_state()) for t in self._treatments.values()]}

    def restore(self, state: State) -> None:
        self._widen(len(state["treatments"]))
        for treatment, learned in zip(self._treatments.values(), state["treatments"], strict=True):
            treatment.restore(learned)


class _Treatment:
    def __init__(self, new: Callable[[], Comparison]) -> None:
        self._new, self.model = new, new()
        self._rows = [0, 0, 0]  # all, controls, treated
        self._handover: Handover | None = None

    def ready(self) -> bool:
        total, controls, treated = self._rows
        return total >= READY_ROWS and controls >= READY_ROWS_AN_ARM <= treated

    def learn(self, batch: Batch, arm: int) -> None:
        used, apart = batch.contrast(arm).weight > 0, batch.apart > 0
        if self._handover and used.any():
            self._handover.learn(batch.x, batch.contrast(arm), self._own(batch.x))
        self.model.learn(batch, arm)
        # A row written apart is compared with a model of the other arm's rows.
        sides = (used, used & (apart | (batch.w == 0)), used & (apart | (batch.w == arm)))
        for side, rows in enumerate(sides):
            self._rows[side] += int(np.count_nonzero(rows))
        if self._handover and self._handover.is_over() and self.ready():
            self._handover = None

    def start_again(self) -> None:
        if self._handover and self._handover.share > 0.5:
            self._hand_over(self._handover.old, self._handover.old_rows)
        elif self.ready():
            self._hand_over(self.model.scoring_state(), self._rows[0])
        self.model, self._rows = self._new(), [0, 0, 0]

    def _hand_over(self, scoring_state: State, rows: int) -> Handover:
        old = self._new()
        old.restore(scoring_state)
        self._handover = Handover(old, rows)
        return self._handover

    def predict(self, x: Inputs) -> Floats | None:
        return self._handover.predict(x, self._own(x)) if self._handover else self._own(x)

    def predict_with_error(self, x: Inputs) -> tuple[Floats, Floats | None]:
        own, error = self.model.predict_with_error(x)
        if not self._handover:
            return own, error
        uplift = self._handover.predict(x, own)
        return uplift, None if error is None else np.hypot(error, uplift - own)

    def _own(self, x: Inputs) -> Floats | None:
        return self.model.predict(x) if self.ready() else None

    def state(self, model: State) -> State:
        handover = self._handover.state() if self._handover else None
        return {"rows": self._rows, "model": model, "handover": handover}

    def restore(self, state: State) -> None:
        self._rows = state["rows"]
        self.model.restore(state["model"])
        if handover := state["handover"]:
            self._hand_over(handover["old"], handover["old_rows"]).restore(handover)
