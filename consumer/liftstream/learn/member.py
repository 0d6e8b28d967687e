"""One estimator of a model, and what keeps its faults from the others."""

import time
from collections.abc import Callable
from typing import Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from liftstream.columns import Floats
from liftstream.errors import InputError, NotInstalledError, PluginImportError, StateError
from liftstream.learn import guard
from liftstream.learn.choices import Choice
from liftstream.packing import check_packable, pack, unpack
from liftstream.plugin import Batch, Column, Estimate, Estimator, Explanation, Inputs, State

T = TypeVar("T")
Reasons = dict[str, str]  # by label

PROBED_ROWS = 16
BUDGETED_ROWS = 1_000  # a shorter step is allowed as much time as one of this length
MOST_OVERRUNS = 3


class Record(Struct):
    """All that is stored of a member."""

    choice: Choice
    state: bytes | None  # packed; None before it has learned
    arms: int  # that it has learned of. It is asked about no others
    rows: int
    failure: str | None = None
    overruns: int = 0  # in a row


class Member:
    """A fault while the rows are learned disables it, at a row that the rows alone decide. A fault
    while it is only asked is a *lapse*, which costs that answer, since asking changes nothing."""

    def __init__(self, label: str, record: Record, seed: int, lapses: Reasons) -> None:
        self.label, self._record, self._seed, self._lapses = label, record, seed, lapses
        self.estimator: Estimator | None = None
        self._step_seconds = 0.0
        if not record.failure:
            self._start()

    @property
    def failure(self) -> str | None:
        return self._record.failure

    @property
    def rows(self) -> int:
        return self._record.rows

    def knows(self, arm: int) -> bool:
        return arm < self._record.arms

    def record(self) -> Record:
        state = self._ask(lambda estimator: pack(estimator.state())) if self._record.arms else None
        return replace(self._record, state=state or self._record.state)

    def blank(self) -> Record:
        """Its record without what it has learned."""
        return replace(self._record, state=None)

    def copy(self) -> Self:
        return type(self)(self.label, self.record(), self._seed, self._lapses)

    def predict(self, x: Inputs, arm: int) -> Floats | None:
        if not self.knows(arm):
            return None
        return self._work(lambda estimator: guard.uplift(estimator, x, arm), changes=False)

    def learn(self, batch: Batch, columns: list[Column] | None = None) -> float:
        """Then asks it a little, so that a state that cannot answer is never kept. Returns the
        CPU time of this step."""

        def learn(estimator: Estimator) -> None:
            estimator.learn(batch)
            for arm in range(1, batch.arms):
                guard.uplift_with_error(estimator, batch.x[:PROBED_ROWS], arm)
                guard.effect(estimator, arm)
                if columns is not None:
                    guard.explanation(estimator.explain(columns, arm))
            check_packable(estimator.state())
            self._record.arms, self._record.rows = batch.arms, self._record.rows + len(batch)

        self._work(learn, changes=True)
        seconds, self._step_seconds = self._step_seconds, 0.0
        if self.estimator is not None:
            self._keep_budget(1e3 * seconds / max(len(batch), BUDGETED_ROWS) / (batch.arms - 1))
        return seconds

    def adapt(self, arm: int) -> None:
        def adapt(estimator: Estimator) -> None:
            estimator.adapt(arm)
            check_packable(estimator.state())

        if self.knows(arm):
            self._work(adapt, changes=True)

    def effect(self, arm: int) -> Estimate | None:
        return self._ask(lambda each: guard.effect(each, arm) if self.knows(arm) else Estimate())

    def explain(self, columns: list[Column], arm: int) -> Explanation | None:
        if not self.knows(arm):
            return None
        return self._ask(lambda estimator: guard.explanation(estimator.explain(columns, arm)))

    def disable(self, failure: str) -> None:
        self._record, self.estimator = self.record(), None
        self._record.failure = failure

    def _start(self) -> None:
        """The stored state is dropped once the estimator holds it."""
        try:
            estimator = self._record.choice.build(self._seed)
            if self._record.state is not None:
                estimator.restore(unpack(self._record.state, State))
            else:
                self._record.arms = self._record.rows = 0
        except guard.FAULTS as fault:
            # A wrong parameter or signing key is the user's to mend, and stops the start.
            is_absent = isinstance(fault, NotInstalledError | PluginImportError)
            if isinstance(fault, InputError | StateError) and not is_absent:
                raise
            self._lapses[self.label] = guard.reason(self.label, fault)
        else:
            self.estimator, self._record.state = estimator, None

    def _work(self, work: Callable[[Estimator], T], changes: bool) -> T | None:
        if self.estimator is None:
            return None
        started, before = time.thread_time(), None
        try:
            before = pack(self.estimator.state()) if changes and self._record.arms else None
            return work(self.estimator)
        except guard.FAULTS as fault:
            reason = guard.reason(self.label, fault)
            if changes:
                self._record.state, self.estimator = before, None
            self.disable(reason)
            return None
        finally:
            self._step_seconds += time.thread_time() - started

    def _ask(self, question: Callable[[Estimator], T]) -> T | None:
        try:
            return question(self.estimator) if self.estimator is not None else None
        except guard.FAULTS as fault:
            self._lapses[self.label] = guard.reason(self.label, fault)
            return None

    def _keep_budget(self, used: float) -> None:
        record = self._record
        record.overruns = record.overruns + 1 if used > record.choice.cpu_budget else 0
        if record.overruns >= MOST_OVERRUNS:
            overrun = guard.AnswerError(
                f"It passed its cpu_budget of {record.choice.cpu_budget:g} ms a row in "
                f"{MOST_OVERRUNS} steps running, the last time with {used:.2g}."
            )
            self.disable(guard.reason(self.label, overrun))
