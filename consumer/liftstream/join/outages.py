"""Notices the outages that hold windows open, and says each once."""

from collections.abc import Iterator

from msgspec import Struct, field

from liftstream.alerts import make_alert
from liftstream.blocks import Report
from liftstream.config import Config
from liftstream.episodes import Excess
from liftstream.join.rhythms import pauses
from liftstream.join.watermark import Inputs, latest
from liftstream.times import DAWN, SECOND, USUAL_GAPS, format_duration, format_time
from liftstream_schemas import Alert

Trouble = tuple[str, str, str | None, str]  # its subject, kind, metric and message


class Outages(Struct):
    ongoing: set[str] = field(default_factory=set)  # by subject
    told: int = 0
    rejects: dict[str, Excess] = field(default_factory=dict)  # by topic

    def watch(self, inputs: Inputs, config: Config, watermark: int) -> Iterator[Alert]:
        assigned = latest(inputs.of("assignments")).time
        troubles = list(self._unreadable(inputs, config))
        if assigned + config.windows[-1] > watermark:  # some window is waiting
            troubles += _silences(inputs, config, assigned)
        time = max(latest(list(inputs.reports.values())).time, 0)
        for subject, kind, metric, message in troubles:
            if subject not in self.ongoing:
                self.told += 1
                yield make_alert(kind, None, metric, self.told, time, message)
        self.ongoing = {subject for subject, *_ in troubles}

    def _unreadable(self, inputs: Inputs, config: Config) -> Iterator[Trouble]:
        for topic, reports in inputs.topics().items():
            bad, good = sum(r.unreadable for r in reports), sum(r.records for r in reports)
            excess = self.rejects.setdefault(topic, Excess())
            counts = excess.update(bad, bad + good)
            if broken := [(report, report.outage) for report in reports if report.outage]:
                report, (offset, reason) = broken[0]
                effect = _holding(config) if "outcomes" in report.kinds else "They are left out."
                message = (
                    f"Most records of {topic!r} are unreadable, from offset {offset:,} of "
                    f"partition {report.partition}: {reason}. {effect} Mend the mapping, by adding "
                    "a fallback path, and restart: that stretch is then read again."
                )
                yield f"outage {topic}", "rejects", None, message
                self.ongoing.add(f"rejects {topic}")  # the same episode
            if excess.ongoing:
                message = (
                    f"{counts[0]:,} of the last {counts[1]:,} records of {topic!r} were "
                    "unreadable. The rejects say why. Mend their producer or the mapping."
                )
                yield f"rejects {topic}", "rejects", None, message


def _silences(inputs: Inputs, config: Config, assigned: int) -> Iterator[Trouble]:
    remedy = f"{_holding(config)} Check its producer; if the input is complete, pass --until."
    for topic, reports in inputs.topics().items():
        if any(report.outage for report in reports):
            continue  # it has been told as such
        if inputs.is_quiet(topic) and (what := _silence(reports, inputs, config, assigned)):
            yield f"silent {topic}", "silent_topic", None, f"{topic!r} {what}. {remedy}"
    for pause in pauses(inputs.topics().values(), config):
        if pause.is_outage and not any(report.outage for report in inputs.topics()[pause.topic]):
            metric = pause.metric
            message = (
                f"The outcomes of {metric!r} stopped at {format_time(pause.last)} while other "
                f"records flow on in {pause.topic!r}; about {pause.missed:,.0f} were to be "
                f"expected since. {remedy} If the event has a new name, add it to "
                f"metrics.{metric}.event and restart: that stretch is then read again."
            )
            yield f"stopped {metric} in {pause.topic}", "silent_topic", metric, message


def _silence(reports: list[Report], inputs: Inputs, config: Config, assigned: int) -> str | None:
    """What to say of a quiet topic, if it holds time back for longer than is usual."""
    heard, records = latest(reports), sum(report.records for report in reports)
    if "outcomes" not in reports[0].kinds and (records or reports[0].kinds == ["requests"]):
        return None
    if heard.time == DAWN:
        start = min(
            (r.first for r in inputs.of("assignments") if r.first is not None), default=assigned
        )
        silence, usual = assigned - start, config.windows[0]
        what = "has delivered nothing with a credible time"
    else:
        start = min(report.first for report in reports if report.first is not None)
        waited = min(report.quiet_at or 0 for report in reports) - heard.reached_at
        silence, usual = (
            max(assigned - heard.time, waited),
            USUAL_GAPS * (heard.time - start) // records,
        )
        what = f"has had no outcome since {format_time(heard.time)}"
    if silence <= max(usual, config.join.lateness):
        return None
    return f"{what}, a silence of {format_duration(silence // SECOND * SECOND)}"


def _holding(config: Config) -> str:
    if (limit := config.join.max_silence) is None:
        return "Windows stay open, so that the gap does not count as zeros."
    return f"After {format_duration(limit)}, windows close without those outcomes."
