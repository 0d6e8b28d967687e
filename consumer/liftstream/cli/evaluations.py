"""Evaluations for a terminal."""

from collections.abc import Sequence
from itertools import groupby

from liftstream.cli.display import interval, number, say, show_table
from liftstream_schemas.evaluations import Alternative, Evaluation, Measure, Ranking

_MEANINGS = {
    "too early": "too early to tell whether the effect differs between units",
    "no heterogeneity found": "no heterogeneity found: the scores may be no better than chance",
    "heterogeneity found": "heterogeneity found: units with higher scores gain more",
}


def show_evaluations(evaluations: Sequence[Evaluation]) -> None:
    for (experiment, metric), group in groupby(evaluations, lambda e: (e.experiment, e.metric)):
        say(f"{experiment}: scores for {metric}, judged on rows that they had not seen", "bold")
        for evaluation in group:
            _show_treatment(evaluation)
        if evaluation.policy:
            show_table(
                (
                    "instead of all in",
                    "cost",
                    "net value",
                    "scores choose it",
                    *_headed("they add"),
                ),
                map(_alternative_cells, evaluation.policy),
            )


def show_verdict(evaluation: Evaluation) -> None:
    since = f" (since its effect changed, at row {evaluation.since:,})" if evaluation.since else ""
    say(f"{evaluation.arm}: {_MEANINGS[evaluation.verdict]}{since}")


def show_segments(evaluation: Evaluation) -> None:
    if evaluation.segments:
        show_table(
            (f"who responds to {evaluation.arm}", "share", *_headed("effect"), ""),
            (
                (each.rule, f"{each.share:.0%}", *_figures(each.effect), each.response)
                for each in evaluation.segments
            ),
        )


def _show_treatment(evaluation: Evaluation) -> None:
    show_verdict(evaluation)
    if evaluation.rankings:
        show_table(
            ("estimator", "rows", "Qini", "std. error", "95% interval", *_headed("calibration")),
            (_ranking_cells(name, ranking) for name, ranking in evaluation.rankings.items()),
        )
    if evaluation.verdict == "heterogeneity found":
        deciles = evaluation.rankings[evaluation.estimator].deciles
        show_table(
            ("decile of scores", "predicted", *_headed("observed")),
            (
                (str(place), number(decile.predicted), *_figures(decile.observed))
                for place, decile in enumerate(deciles, 1)
            ),
        )
    show_segments(evaluation)


def _ranking_cells(name: str, ranking: Ranking) -> list[str]:
    qini = number(ranking.qini.estimate), number(ranking.qini.standard_error)
    return [
        name,
        f"{ranking.rows:,}",
        *qini,
        interval(ranking.qini),
        *_figures(ranking.calibration),
    ]


def _alternative_cells(each: Alternative) -> list[str]:
    return [
        each.arm,
        number(each.cost),
        number(each.value),
        f"{each.share:.0%}",
        *_figures(each.gain),
    ]


def _headed(name: str) -> tuple[str, str]:
    return name, "95% interval"


def _figures(measure: Measure) -> tuple[str, str]:
    return number(measure.estimate), interval(measure)
