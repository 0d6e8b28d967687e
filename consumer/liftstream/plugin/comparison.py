"""A model of one treatment against the control, made of base learners."""

from liftstream.columns import Floats
from liftstream.plugin.batch import Batch, Inputs
from liftstream.plugin.explaining import Column
from liftstream.plugin.roles import Learner, State, Stateful
from liftstream_schemas.outputs import Explanation


class Comparison(Stateful):
    """As it stands, one learner's regression of the doubly robust score. A subclass that combines
    several learners defines ``learn`` and ``predict``."""

    def __init__(self, *learners: Learner) -> None:
        self._learners = learners

    @property
    def learners(self) -> tuple[Learner, ...]:
        """As they were given. Their state is kept with the comparison's."""
        return self._learners

    def learn(self, batch: Batch, arm: int) -> None:
        self._learners[0].learn(batch.x, *batch.contrast(arm))

    def predict(self, x: Inputs) -> Floats:
        return self._learners[0].predict(x)

    def predict_with_error(self, x: Inputs) -> tuple[Floats, Floats | None]:
        if self._is_regression():
            return self._learners[0].predict_with_error(x)
        return self.predict(x), None

    def explain(self, columns: list[Column]) -> Explanation:
        return self._learners[0].explain(columns) if self._is_regression() else Explanation()

    def _is_regression(self) -> bool:
        """Whether what holds of the first learner's predictions holds of the uplift."""
        return type(self).predict is Comparison.predict

    def state(self) -> State:
        return super().state() | {"learners": [each.state() for each in self._learners]}

    def scoring_state(self) -> State:
        return super().state() | {"learners": [each.scoring_state() for each in self._learners]}

    def restore(self, state: State) -> None:
        super().restore({name: value for name, value in state.items() if name != "learners"})
        for learner, learned in zip(self._learners, state["learners"], strict=True):
            learner.restore(learned)
