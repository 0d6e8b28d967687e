"""Effects from one flat table: its rows are put in order on disk, and taught to one study."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from liftstream.blocks import Rows
from liftstream.config import Config, Experiment, Metric
from liftstream.config.inputs import Input
from liftstream.config.settings import Alerts, Duration, Join
from liftstream.errors import InputError, suggestion
from liftstream.files.arms import find_control
from liftstream.files.progress import progress, warn
from liftstream.files.question import Question, read_rows
from liftstream.files.table.sheet import Sheet
from liftstream.learn.choices import DEFAULT_ESTIMATORS
from liftstream.learn.configured import check_estimators, new_model
from liftstream.learn.study import Study
from liftstream.state.store import Store
from liftstream.state.timeline import Timeline
from liftstream.status import Raised
from liftstream.times import DAWN, DAY, NEVER
from liftstream.view.board import Board
from liftstream.view.composing import compose
from liftstream.view.html import write_report
from liftstream_schemas import Alert, Estimate, Evaluation

STEP_ROWS = 200_000


class Analysis(Struct):
    estimates: list[Estimate]
    evaluations: list[Evaluation]
    alerts: list[Alert]
    rows: int
    rows_without_arm: int  # left out, and not among ``rows``
    rows_without_outcome: int


def analyze(
    path: Path,
    question: Question,
    estimators: Sequence[str] = (),
    projected: Sequence[str] = (),
    report: Path | None = None,
) -> Analysis:
    """``estimators`` run beside ``aipw``. ``dml`` projects the effect on ``projected``."""
    config = _config(question, estimators, projected)
    if report:
        _prepare_report(report)
    with TemporaryDirectory(prefix="liftstream-") as scratch:
        sheet = Sheet(path, question.wanted(), Path(scratch))
        if not sheet.rows:
            raise InputError(f"{path} has no rows below its header.")
        arm = sheet.columns[question.arm]
        control = find_control(arm, question.control)
        with closing(Store(Path(scratch) / "rows")) as store:
            timeline = Timeline(store, "rows", Rows)
            count, unknown, latest, is_rate = 0, 0, DAWN, True
            with progress("Ordering", sheet.rows) as show:
                for rows in read_rows(sheet, question):
                    timeline.add(rows)
                    store.commit()
                    unknown += int(np.isnan(rows.y).sum())
                    is_rate &= bool(np.isin(rows.y, (0, 1)).all())
                    latest = int(rows.time.max(initial=latest))
                    show(count := count + len(rows))
            # Times in 1970 are a count, such as the day of the experiment.
            is_dated = question.time is not None and latest > 365 * DAY
            is_counted = question.time is not None and not is_dated
            study = _study(config, question, control, unknown > 0, is_counted)
            study.is_dated = is_dated
            _teach(study, timeline, count)
        if cell := arm.first(arm.text.is_null()):
            warn(f"{arm.about(cell)} is no arm. Rows left out for that: {sheet.rows - count:,}.")
    estimates = sorted(study.estimates(), key=lambda estimate: estimate.arm)
    evaluations = sorted(study.evaluations(), key=lambda evaluation: evaluation.arm)
    alerts = [alert for _, alert in study.alerts(ending=True)]
    if report:
        board = Board()
        board.pin([*study.standings(estimates, evaluations), *map(Raised, alerts)])
        metric = replace(config.metrics[question.outcome], aggregate="any" if is_rate else "sum")
        view = compose(board, replace(config, metrics={question.outcome: metric}))
        write_report(replace(view, name=path.name), report)
    return Analysis(estimates, evaluations, alerts, count, sheet.rows - count, unknown)


def _prepare_report(report: Path) -> None:
    if report.suffix.lower() not in (".html", ".htm") or report.is_dir():
        raise InputError(f"--report: {report} is not a page's name. Write it as in: report.html")
    report.parent.mkdir(parents=True, exist_ok=True)


def _config(question: Question, estimators: Sequence[str], projected: Sequence[str]) -> Config:
    for name in set(projected) - set(question.features):
        hint = suggestion(name, question.features) if question.features else "Add it there."
        raise InputError(f"--project: {name!r} is not among the --features. {hint}")
    named = [name for name in estimators if name != "auto"]
    defaults = DEFAULT_ESTIMATORS if "auto" in estimators or not named else ["aipw"]
    config = Config(
        "analyze",
        [Input("assignments")],
        [Input("outcomes")],
        {question.outcome: Metric(question.outcome, "sum", Duration(DAY))},
        estimators=[*defaults, *named, *(["dml"] if projected else [])],
        parameters={"dml": {"features": list(projected)}} if projected else {},
    )
    check_estimators(config)
    return config


def _study(
    config: Config, question: Question, control: str, conditional: bool, is_counted: bool
) -> Study:
    metric = replace(config.metrics[question.outcome], aggregate="last" if conditional else "sum")
    config = replace(
        config,
        metrics={question.outcome: metric},
        join=Join(lateness=Duration(0)) if is_counted else Join(),
        # Shuffled rows cannot drift.
        alerts=Alerts() if question.time else Alerts(units_between_false_alarms=1e15),
        experiments={question.arm: Experiment(control)},
    )
    # Strict, so that the chance of treatment is not taken for the chance of the row's own arm.
    name = question.arm, question.outcome
    return Study(config, *name, new_model(config, *name, strict=True))


def _teach(study: Study, timeline: Timeline[Rows], count: int) -> None:
    start = DAWN
    with progress("Learning", count) as show:
        while start < NEVER:
            end = timeline.reach(start, STEP_ROWS)
            if parts := timeline.between(start, end):
                study.add(Rows.concat(parts))
            timeline.discard(end)
            study.learn(end)
            show(study.model.n)
            start = end
