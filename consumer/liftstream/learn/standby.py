"""Keeps the shared models going when a base learner that the user chose for them fails."""

from liftstream.columns import Floats
from liftstream.errors import InputError, StateError
from liftstream.learn import guard
from liftstream.packing import check_packable
from liftstream.plugin import Inputs, Learner, State


class WithStandby(Learner):
    """The default learner learns beside the chosen one, and takes over for good at its fault."""

    def __init__(self, label: str, chosen: Learner, standby: Learner) -> None:
        self.label, self._chosen, self._standby = label, chosen, standby
        self.failure: str | None = None

    def learn(self, x: Inputs, y: Floats, weight: Floats) -> None:
        self._standby.learn(x, y, weight)
        if self.failure:
            return
        try:
            self._chosen.learn(x, y, weight)
            guard.numbers(self._chosen.predict(x), len(x))
            check_packable(self._chosen.state())
        except guard.FAULTS as fault:
            self.failure = guard.reason(self.label, fault)

    def predict(self, x: Inputs) -> Floats:
        if not self.failure:
            try:
                return guard.numbers(self._chosen.predict(x), len(x))
            except guard.FAULTS as fault:
                guard.reason(self.label, fault)  # it meets these rows again in `learn`
        return self._standby.predict(x)

    def fade(self, rows: int) -> None:
        self._standby.fade(rows)
        try:
            self._chosen.fade(rows)
        except guard.FAULTS as fault:
            self.failure = self.failure or guard.reason(self.label, fault)

    def state(self) -> State:
        chosen = None if self.failure else self._chosen.state()
        return {"failure": self.failure, "chosen": chosen, "standby": self._standby.state()}

    def restore(self, state: State) -> None:
        self.failure = state["failure"]
        self._standby.restore(state["standby"])
        try:
            if not self.failure:
                self._chosen.restore(state["chosen"])
        except (InputError, StateError):
            raise
        except guard.FAULTS as fault:
            self.failure = guard.reason(self.label, fault)
