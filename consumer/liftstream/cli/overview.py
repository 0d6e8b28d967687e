"""The view for a terminal."""

from liftstream.cli import display
from liftstream.cli.display import say, show_table
from liftstream.cli.evaluations import show_evaluations
from liftstream.status import Band, Standing
from liftstream.view.figures import moment
from liftstream.view.model import Health, Study, View

SHOWN_ALERTS, SHOWN_POINTS = 3, 8
_STYLES = {"raises": "green", "lowers": "magenta", "do not trust": "red", "cannot tell": "yellow"}


def show_view(view: View) -> None:
    for notice in view.notices:
        say(notice, "bold red")
    if view.pending:
        say(view.pending)
    display.show_alerts(view.alerts[:SHOWN_ALERTS])
    for study in view.studies:
        say()
        _show_study(study)
    if view.health:
        say()
        _show_health(view.health)


def _show_study(study: Study) -> None:
    reach = f", {study.n:,} units to {moment(study.time)}" if study.n else ""
    say(f"{study.experiment} / {study.metric}, against {study.control}{reach}", "bold")
    for arm in study.arms:
        say(arm.sentence, _STYLES.get(arm.verdict, ""))
    for line in filter(None, (*study.caveats, study.pending)):
        say(line)
    standings = [arm.details for arm in study.arms if arm.details]
    display.show_alerts(study.alerts if standings else study.alerts[:SHOWN_ALERTS])
    if standings:
        say()
        display.show_estimates([each for standing in standings for each in standing.estimates])
        show_evaluations([standing.evaluation for standing in standings if standing.evaluation])
    for standing in standings:
        if standing.history:
            _show_history(standing)
        if standing.overlap:
            display.show_overlap(standing.overlap, standing.arm)


def _show_history(standing: Standing) -> None:
    def cells(band: Band | None) -> tuple[str, str]:
        return (display.number(band.estimate), display.interval(band)) if band else ("", "")

    points = standing.history[:: -(len(standing.history) // SHOWN_POINTS + 1)][::-1]
    changed = any(point.recent for point in points)
    headers = f"{standing.arm} over time", "rows", "effect", "95% interval"
    show_table(
        (*headers, "since the change", "95% interval") if changed else headers,
        (
            (moment(p.time), f"{p.n:,}", *cells(p.overall), *(cells(p.recent) if changed else ()))
            for p in points
        ),
    )


def _show_health(health: Health) -> None:
    say("Join health", "bold")
    closed = f"closed up to {moment(health.watermark)}" if health.watermark else "yet to close"
    say(f"Windows have {closed}, and {health.open_windows:,} are open.")
    say(health.waiting_for, "yellow" if health.is_held else "")
    display.show_tally(health.tally)
    if health.inputs:
        show_table(
            ("input", "read up to", "unread"),
            (
                (each.topic, moment(each.time), "unknown" if each.lag is None else f"{each.lag:,}")
                for each in health.inputs
            ),
        )
