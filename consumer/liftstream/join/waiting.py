"""Says what the watermark is waiting for."""

from liftstream.blocks import Report
from liftstream.config import Config
from liftstream.join.rhythms import pauses
from liftstream.join.watermark import TIMED, Inputs, latest
from liftstream.status import Wait
from liftstream.times import DAWN, NEVER, readable_time


def waiting_for(inputs: Inputs, config: Config, until: int | None) -> Wait:
    if until == DAWN:
        return Wait("No outcome tells the time, so no window has closed.", is_held=True)
    if until is not None and inputs.watermark(config, TIMED) >= until:
        reason = f"The input counts as complete up to {readable_time(until)}."
        return Wait(f"{reason} Windows that end later stay open.", is_held=False)
    for topic in (mapping.topic for kind in TIMED for mapping in getattr(config, kind)):
        if not inputs.knows(topic):
            reason = f"Time waits until workers read every partition of {topic!r}, in the same way."
            return Wait(reason, is_held=False)
    pause = min(pauses(inputs.topics().values(), config), key=lambda p: p.last, default=None)
    paused_at = pause.last if pause else NEVER
    # In a tie the quiet only follow, and all follow the outcomes.
    slowest = min(
        inputs.of(*TIMED),
        key=lambda r: (
            inputs.allowed(r, paused_at, config),
            r.quiet_at is not None,
            "outcomes" not in r.kinds,
        ),
    )
    reach = inputs.allowed(slowest, paused_at, config) + config.join.lateness
    if slowest.hold is not None and slowest.hold <= min(reach, paused_at):
        return Wait(
            f"Time waits for the outcomes of {slowest.topic!r} after "
            f"{readable_time(max(slowest.hold, 0))}, which could not be read or are being read "
            "again.",
            is_held=slowest.outage is not None,
        )
    if pause and pause.last <= reach:
        return Wait(
            f"Time waits for the next outcome of {pause.metric!r}. The last was at "
            f"{readable_time(pause.last)}, and other records have come since.",
            is_held=pause.is_outage,
        )
    return _following(slowest, inputs)


def _following(slowest: Report, inputs: Inputs) -> Wait:
    topic = slowest.topic
    if slowest.quiet_at is None:
        read = "" if slowest.time is None else f", which has reached {readable_time(slowest.time)}"
        reason = f"Time follows the slowest input: partition {slowest.partition} of {topic!r}{read}"
        return Wait(f"{reason}.", is_held=False)
    has_delivered = any(report.records for report in inputs.topics()[topic])
    if "outcomes" not in slowest.kinds and has_delivered and inputs.is_quiet(topic):
        topic = inputs.of("outcomes")[0].topic
    heard = latest(inputs.topics()[topic]).time
    if heard == DAWN:
        what = "credible time" if any(each.records for each in inputs.topics()[topic]) else "record"
        return Wait(f"Time waits for the first {what} of {topic!r}.", is_held=True)
    if not inputs.is_quiet(topic):
        return Wait(f"Time follows {topic!r}, which has reached {readable_time(heard)}.", False)
    return Wait(
        f"Time waits for {topic!r}, which has been silent since {readable_time(heard)}. Windows "
        "stay open, so that the gap does not count as zeros.",
        is_held=True,
    )
