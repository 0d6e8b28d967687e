"""What a model has to tell its owner."""

from collections.abc import Sequence

from msgspec import Struct


class Alert(Struct, frozen=True):
    kind: str
    n: int
    """The rows learned when it was raised."""
    text: str
    """The message, with ``{arm}`` and ``{control}`` in the place of the arms' names."""
    arm: int = 0

    def message(self, arm_names: Sequence[str] = ()) -> str:
        """What happened and what to do."""
        control, arm = (
            repr(arm_names[at]) if at < len(arm_names) else f"arm {at}" for at in (0, self.arm)
        )
        return self.text.format(arm=arm, control=control)


CONTRADICTION = (
    "The propensities contradict the arms' shares of the rows. A propensity is the probability of "
    "the arm that the unit was given, so for a control it is not P(w = 1). Check the propensities "
    "or the split, and whether one arm's records are being lost."
)


def sample_ratio(n: int) -> Alert:
    return Alert("sample_ratio", n, f"{CONTRADICTION} Learned propensities are used meanwhile.")


def effect_drift(n: int, arm: int, in_segments: bool, rising: bool) -> Alert:
    change = {
        (False, True): "has risen",
        (False, False): "has fallen",
        (True, True): "now differs more between those who gained most and those who gained least",
        (True, False): "has fallen for those who gained most, against those who gained least",
    }[in_segments, rising]
    return Alert(
        "effect_drift",
        n,
        f"The effect of {{arm}} against {{control}} {change}. Scores now follow the rows since "
        "the change. Estimates still include the earlier rows: check what changed in the "
        "treatment before acting on them.",
        arm,
    )
