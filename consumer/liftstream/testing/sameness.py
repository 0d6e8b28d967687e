"""Checks that two ways to the same rows give the same answers."""

import numpy as np
from msgspec import structs

from liftstream.packing import pack
from liftstream.plugin import Estimator
from liftstream.testing import streams
from liftstream.testing.answers import ASKED_ROWS, ROUNDING, answers, demand, demand_same, scores
from liftstream.testing.streams import Step
from liftstream.testing.subject import Subject, teach


def inputs(subject: Subject) -> None:
    """Its inputs are not altered."""
    plugin = subject.new()
    for step in streams.changing():
        before = _contents(step)
        teach(plugin, step)
        answers(plugin, step)
        altered = [name for name, content in _contents(step).items() if content != before[name]]
        demand(
            not altered,
            f"It altered {' and '.join(altered)}, which every plugin shares. Work on a copy.",
        )


def _contents(step: Step) -> dict[str, bytes]:
    batch = step.batch
    parts = {f"batch.{name}": part for name, part in vars(batch).items() if name[0] != "_"}
    parts |= {f"x.{name}": part for name, part in structs.asdict(parts.pop("batch.x")).items()}
    parts |= {"batch.contrast(1)": batch.contrast(1), "the columns": step.columns}
    return {name: pack(part) for name, part in parts.items()}


def seeds(subject: Subject) -> None:
    """The same seed gives the same answers."""
    alone, twin = subject.run(streams.changing()), subject.new()

    def teach_twin(plugin: Estimator, step: Step) -> Estimator:
        teach(twin, step)
        return plugin

    demand_same(
        subject.run(streams.changing(), teach_twin),
        alone,
        "In a second run with the same seed and rows, beside another instance",
        "Draw all chance from the seed, as in np.random.default_rng([self.seed, self.rows]), "
        "and keep nothing in the class or the module.",
    )


def asking(subject: Subject) -> None:
    """Asking for predictions, effects, explanations or state changes nothing."""

    def ask(plugin: Estimator, step: Step) -> Estimator:
        answers(plugin, step)
        plugin.state()
        plugin.scoring_state()
        return plugin

    for stream in (streams.steady, streams.changing):
        demand_same(
            subject.run(stream(), ask),
            subject.run(stream()),
            "After it had been asked for answers and for its state between batches",
            "Only learn, adapt, fade and restore may change a plugin or draw from its generator.",
        )


def restoring(subject: Subject) -> None:
    """Restoring and going on equals never stopping."""
    for stream in (streams.steady, streams.changing):
        demand_same(
            subject.run(stream(), lambda plugin, _: subject.restored(plugin.state())),
            subject.run(stream()),
            "After it had been stored and restored between batches",
            "state() must hold all that was learned, and the state of any random generator. By "
            "default it leaves out attributes with a leading underscore. What is stored must not "
            "depend on the process, as a key made by id() does.",
        )


def scoring_state(subject: Subject) -> None:
    """Restored from its scoring state, it gives the same predictions and standard errors."""
    for stream in (streams.steady, streams.changing):
        plugin = subject.new()
        for step in stream():
            teach(plugin, step)
            asked = step.batch.x[:ASKED_ROWS], step.batch.arms
            demand_same(
                scores(subject.restored(plugin.scoring_state()), *asked),
                scores(plugin, *asked),
                "In a copy restored from scoring_state()",
                "Scores come from such copies. Put in all that predictions and their errors need.",
            )


def rows(subject: Subject) -> None:
    """A row's prediction does not depend on the other rows."""
    plugin = subject.new()
    for step in streams.steady():
        teach(plugin, step)
    x, arms = step.batch.x[:ASKED_ROWS], step.batch.arms
    together = scores(plugin, x, arms)
    for some in ([0], [1], [ASKED_ROWS - 1], range(ASKED_ROWS // 2, 0, -1)):
        chosen = np.array(some)
        demand_same(
            scores(plugin, x[chosen], arms),
            {name: None if each is None else each[chosen] for name, each in together.items()},
            "When rows were scored alone or in another order",
            "Take means, scales and ranks from the rows that were learned, never from x.",
            ROUNDING,
        )


def zero_weights(subject: Subject) -> None:
    """A row of weight 0 leaves no trace."""
    shown, spared = subject.built(), subject.built()
    for step in streams.steady():
        x, (y, weight) = step.batch.x, step.batch.contrast(1)
        used = np.arange(len(x)) % 3 > 0
        shown.learn(x, np.where(used, y, 1e3), weight * used)
        spared.learn(x[used], y[used], weight[used])
    demand_same(
        {"predict": shown.predict(x[:ASKED_ROWS])},
        {"predict": spared.predict(x[:ASKED_ROWS])},
        "When rows of weight 0 were added",
        "Such rows are another arm's or another fold's. Drop them first: np.flatnonzero(weight).",
        ROUNDING,
    )
