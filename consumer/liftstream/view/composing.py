"""Turns the notes into the view."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import json
from xxhash import xxh3_64_hexdigest

from liftstream.config import Config
from liftstream.errors import InputError, suggestion
from liftstream.status import Standing
from liftstream.times import NEVER
from liftstream.view import health
from liftstream.view.board import Board
from liftstream.view.model import Arm, Health, Study, View
from liftstream.view.sentences import caveats, say, say_unestimated
from liftstream_schemas import Alert


class Entered(NamedTuple):
    arms: set[str]
    began: int


def compose(board: Board, config: Config, now: int | None = None) -> View:
    """``now`` is the wall clock while workers may go on, and None for files."""
    results: dict[tuple[str, str], list[Standing]] = {}
    for standing in board.standings.values():
        results.setdefault((standing.experiment, standing.metric), []).append(standing)
    alerts: dict[str | None, list[Alert]] = {None: []}
    for alert in board.alerts():
        alerts.setdefault(alert.experiment, []).append(alert)
    entered, studies = _entered(board), []
    for experiment in sorted(entered.keys() | {experiment for experiment, _ in results}):
        for metric in config.metrics:
            own = [each for each in alerts.get(experiment, ()) if each.metric in (None, metric)]
            standings = results.get((experiment, metric), [])
            study = _study(config, experiment, metric, standings, own, alerts[None])
            if experiment in entered:
                study.pending = _pending(board, config, study, entered[experiment], now)
            if study.arms or study.pending:
                studies.append(study)
    joined = health.health(board, config) if board.joins or now is not None else None
    notices = [] if now is None else list(health.notices(board, now))
    pending = None if studies else _nothing(board, joined)
    return View(config.name, notices, pending, studies, alerts[None], joined)


def keep_details(view: View, chosen: Callable[[Arm], bool]) -> View:
    for study in view.studies:
        for arm in study.arms:
            arm.details = arm.details if chosen(arm) else None
    return view


def narrowed(view: View, experiment: str | None) -> View:
    """One experiment with its details, or all without."""
    if experiment is not None:
        if experiment not in (known := {study.experiment for study in view.studies}):
            hint = suggestion(experiment, known) if 0 < len(known) <= 20 else ""
            raise InputError(f"There is no experiment {experiment!r}. {hint}".strip())
        view.studies = [study for study in view.studies if study.experiment == experiment]
    return keep_details(view, lambda _: experiment is not None)


def _study(
    config: Config,
    experiment: str,
    metric: str,
    standings: Sequence[Standing],
    alerts: list[Alert],
    general: Sequence[Alert],
) -> Study:
    is_rate, arms = config.metrics[metric].aggregate == "any", []
    for standing in sorted(standings, key=lambda each: each.arm):
        name, leads = standing.arm, standing.estimates[:1]
        said = say(leads[0], is_rate, alerts) if leads else say_unestimated(name, metric)
        identity, has_changed = _id(experiment, metric, name), any(each.recent for each in leads)
        arms.append(
            Arm(identity, name, said.verdict, has_changed, said.sentence, said.effect, standing)
        )
    latest = max(standings, key=lambda each: each.n, default=None)
    return Study(
        _id(experiment, metric),
        experiment,
        metric,
        latest.control if latest else config.experiment(experiment).control,
        is_rate,
        latest.n if latest else 0,
        latest.time if latest else None,
        arms,
        list(caveats(latest.estimates, [*alerts, *general])) if latest else [],
        None,
        alerts,
    )


def _entered(board: Board) -> dict[str, Entered]:
    entered: dict[str, Entered] = {}
    for roster in board.rosters.values():
        for experiment, began in roster.began.items():
            arms, earliest = entered.get(experiment, Entered(set(), NEVER))
            entered[experiment] = Entered(arms | {*roster.arms[experiment]}, min(earliest, began))
    return entered


def _pending(
    board: Board, config: Config, study: Study, entered: Entered, now: int | None
) -> str | None:
    missing = sorted(entered.arms - {study.control, *(arm.name for arm in study.arms)})
    if study.arms:
        return f"No closed row of {', '.join(missing)} has been learned." if missing else None
    when = health.first_result(board, config, study.metric, entered.began, now)
    if now and missing and study.experiment in config.experiments:
        return when
    return f"{when} It takes units in a treatment and in the control arm, {study.control!r}."


def _nothing(board: Board, joined: Health | None) -> str:
    if joined is None:
        return "No result: there is no treatment to compare with the control."
    if not board.joins:
        return "No worker has reported yet. The first start takes about half a minute."
    if unreadable := joined.tally.assignments.unreadable + joined.tally.outcomes.unreadable:
        return (
            f"No assignment has been used, and {unreadable:,} records were unreadable. "
            "`liftstream check` shows how they are read."
        )
    return "No assignment has been used yet. An experiment appears with its first."


def _id(*names: str) -> str:
    return xxh3_64_hexdigest(json.encode(names))
