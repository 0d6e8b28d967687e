"""What a model has to tell its owner."""

from collections.abc import Sequence

from msgspec import Struct, structs

from liftstream.alerts import make_alert
from liftstream.learn.nuisance import DEFAULT_LEARNERS
from liftstream_schemas import Alert as Record
from liftstream_schemas.outputs import Overlap


class Alert(Struct, frozen=True):
    kind: str
    n: int
    """The rows learned when it was raised."""
    text: str
    """The message, with ``{arm}``, ``{control}`` and ``{since}`` yet to be filled in."""
    arm: int = 0
    """The treatment, or 0 if it concerns them all."""
    since: int = 0
    """About how many rows came before the change."""
    change: float | None = None
    """In the effect, the baseline, the segment's share, or the share of outcomes that are lost."""
    segment: str | None = None
    overlap: Overlap | None = None
    estimator: str | None = None
    """The one that failed."""

    def message(self, arm_names: Sequence[str] = (), since: str | None = None) -> str:
        """What happened and what to do."""
        control, arm = (
            repr(arm_names[at]) if at < len(arm_names) else f"arm {at}" for at in (0, self.arm)
        )
        since = since or (f"row {self.since:,}" if self.since else "the first row")
        return self.text.format(arm=arm, control=control, since=since)


def literal(text: str) -> str:
    """A user's text, made fit to stand in an alert's."""
    return text.replace("{", "{{").replace("}", "}}")


CONTRADICTION = (
    "The propensities contradict the arms' shares of the rows. A propensity is the probability of "
    "the arm that the unit was given, so for a control it is not P(w = 1). Check the propensities "
    "or the split, and whether one arm's records are being lost."
)


def sample_ratio(n: int) -> Alert:
    return Alert("sample_ratio", n, f"{CONTRADICTION} Learned propensities are used meanwhile.")


def plugin_failed(n: int, label: str, reason: str) -> Alert:
    text = (
        f"The estimator {label!r} is disabled from row {n:,}. {reason} The others go on, and its "
        f"last good state is kept. Once it is mended, raise `attempt` under [parameters.{label}]."
    )
    if label in DEFAULT_LEARNERS:
        text = (
            f"The {label} has failed by row {n:,}. {reason} {DEFAULT_LEARNERS[label]!r}, which "
            "has learned the same rows, has taken its place, so the results stand."
        )
    return Alert("plugin_failed", n, literal(text), estimator=label)


def lapse(experiment: str, metric: str, label: str, reason: str, time: int) -> Record:
    """Every worker that meets it tells of it, under one id."""
    message = (
        f"The estimator {label!r} is left out of the results. {reason} The others go on, and its "
        "state is kept. Install or mend it on every worker, or take it out of `estimators`."
    )
    alert = make_alert("plugin_failed", experiment, metric, (label, reason), time, message)
    return structs.replace(alert, estimator=label)
