"""Notices when silent outcomes are holding windows open."""

from liftstream.alerts import make_alert
from liftstream.config import Config
from liftstream.join.watermark import Inputs
from liftstream.times import DAWN, SECOND, format_duration, format_time
from liftstream_schemas import Alert

USUAL_GAPS = 20  # a silence this many times the usual gap between outcomes is no accident


def silence_alert(inputs: Inputs, config: Config, watermark: int) -> Alert | None:
    """The alert that holds now, if the outcomes have stopped and a window is waiting for them."""
    assigned, heard = inputs.latest("assignments"), inputs.latest("outcomes")
    if not inputs.is_quiet("outcomes") or assigned.time + config.windows[-1] <= watermark:
        return None
    outcomes = inputs.of("outcomes")
    if heard.time == DAWN:
        if assigned.time == DAWN:
            return None
        start = min(r.first for r in inputs.of("assignments") if r.first is not None)
        silence, usual = assigned.time - start, config.windows[0]
        what = "has delivered no outcome with a credible time"
    else:
        start = min(report.first for report in outcomes if report.first is not None)
        waited = min(report.quiet_at or 0 for report in outcomes) - heard.reached_at
        silence = max(assigned.time - heard.time, waited)
        usual = USUAL_GAPS * (heard.time - start) // sum(report.records for report in outcomes)
        what = f"has had no outcome since {format_time(heard.time)}"
    if silence <= max(usual, config.join.lateness):
        return None
    limit = config.join.max_silence
    consequence = (
        "Windows stay open, so that the gap does not count as zeros."
        if limit is None
        else f"After {format_duration(limit)} of silence, windows close without them."
    )
    length = format_duration(silence // SECOND * SECOND)
    message = (
        f"{outcomes[0].topic!r} {what}, a silence of {length}. "
        f"{consequence} Check its producer; if the input is complete, close them with --until."
    )
    return make_alert(
        "silent_topic", None, None, heard.time, max(assigned.time, heard.time), message
    )
