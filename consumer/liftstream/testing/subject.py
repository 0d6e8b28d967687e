"""The plugin under test, driven as a model drives it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from liftstream.errors import InputError, NotInstalledError, suggestion
from liftstream.learn import guard, registry
from liftstream.packing import pack, unpack
from liftstream.plugin import Batch, Column, Estimator, Explanation, Floats, Inputs, Learner, State
from liftstream.plugin.parameters import build
from liftstream.testing.answers import Answers, BrokenContractError, answers, demand
from liftstream.testing.streams import Step

SEED = 7
FADED_ROWS = 200


class Subject:
    def __init__(self, plugin: str | type, parameters: Mapping[str, Any], learner: bool) -> None:
        """Raises ``InputError`` where a worker would refuse to start."""
        group: registry.Group = "learner" if learner else _group(plugin)
        if isinstance(plugin, str):
            self._name, self._class = f"{group} {plugin!r}", registry.load(group, plugin)
        else:
            self._name = f"{group} {plugin.__name__}"
            self._class = registry.vetted(plugin, group, self._name)
        self.is_learner, self._parameters = group == "learner", parameters
        self.predicts = self.is_learner or self._class.predicts()
        self.package = self._class.__module__.partition(".")[0]
        try:
            self.built()
        except (InputError, KeyboardInterrupt):
            raise
        except guard.FAULTS:
            pass  # the first check meets it again, and describes it

    def built(self) -> Any:
        return build(self._class, self._name, SEED, self._parameters)

    def new(self) -> Estimator:
        built: Estimator = _Regression(self.built()) if self.is_learner else self.built()
        return built

    def restored(self, state: State) -> Estimator:
        """A new one, whose state has been through the bytes that a worker stores."""
        plugin = self.new()
        plugin.restore(unpack(packed(state), State))
        return plugin

    def run(
        self,
        steps: Iterable[Step],
        between: Callable[[Estimator, Step], Estimator] = lambda plugin, _: plugin,
    ) -> Answers:
        """A new one's last answers. ``between`` may replace it before and after each step."""
        plugin = self.new()
        for step in steps:
            plugin = between(plugin, step)
            teach(plugin, step)
        return answers(between(plugin, step), step)


def _group(plugin: str | type) -> registry.Group:
    if not isinstance(plugin, str):
        return "learner" if issubclass(plugin, Learner) else "estimator"
    for group in registry.ROLES:
        if plugin in registry.names(group):
            return group
    fix = suggestion(plugin, registry.names("estimator") | registry.names("learner"))
    raise NotInstalledError(
        f"No plugin called {plugin!r} is installed. {fix} A new entry point is found only once its "
        "package has been installed again."
    )


def packed(state: State) -> bytes:
    try:
        unpack(data := pack(state), State)
    except (TypeError, ValueError, OverflowError) as error:
        raise BrokenContractError(
            f"Its state cannot be stored: {error}. Keep to numbers, text, bytes, lists, dicts and "
            "numeric arrays. An attribute that is not learned needs a leading underscore, and an "
            "object that can only be pickled needs a Signer."
        ) from error
    return data


def teach(plugin: Estimator, step: Step) -> None:
    if step.changed:
        plugin.adapt(1)
    plugin.learn(step.batch)


class _Regression(Estimator):
    """A base learner as an estimator of the first treatment, so that one set of checks serves."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner

    def learn(self, batch: Batch) -> None:
        self._learner.learn(batch.x, *batch.contrast(1))

    def predict(self, x: Inputs, arm: int) -> Floats | None:
        if arm > 1:
            return None
        predictions = self._learner.predict(x)
        demand(predictions is not None, "predict gave None. A learner with no rows predicts zeros.")
        return predictions

    def predict_with_error(self, x: Inputs, arm: int) -> tuple[Floats | None, Floats | None]:
        return (None, None) if arm > 1 else self._learner.predict_with_error(x)

    def explain(self, columns: list[Column], arm: int) -> Explanation:
        return self._learner.explain(columns)

    def adapt(self, arm: int) -> None:
        self._learner.fade(FADED_ROWS)

    def state(self) -> State:
        return self._learner.state()

    def scoring_state(self) -> State:
        return self._learner.scoring_state()

    def restore(self, state: State) -> None:
        self._learner.restore(state)
