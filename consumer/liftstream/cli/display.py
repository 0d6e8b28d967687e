"""Results for a terminal."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec import structs
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from liftstream.status import Band
from liftstream.tally import Fates, Tally
from liftstream_schemas import Alert, Estimate, Finding
from liftstream_schemas.evaluations import Measure
from liftstream_schemas.outputs import Overlap, Recent

SHOWN_SHARES = 5


def plain(text: str) -> Text:
    """Users' text as it is: neither markup nor the terminal's control codes take effect."""
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in text))


def say(text: str = "", style: str = "") -> None:
    Console().print(plain(text), style=style, soft_wrap=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for header in headers:
        table.add_column(plain(header), overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console()
    (console if console.is_terminal else Console(width=1_000)).print(table)


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:.4g}"


def interval(estimate: Band | Estimate | Finding | Measure | Recent) -> str:
    if estimate.low is None:
        return "too early"
    return f"{number(estimate.low)} to {number(estimate.high)}"


def show_estimates(estimates: Sequence[Estimate]) -> None:
    for study in dict.fromkeys((each.experiment, each.metric) for each in estimates):
        mine = [each for each in estimates if (each.experiment, each.metric) == study]
        among = ", among the units that have one" if mine[0].conditional else ""
        say(f"{study[0]}: effect on {study[1]}{among}, against {mine[0].control}", "bold")
        show_table(
            ("arm", "estimator", "effect", "std. error", _levels(mine), "rows", "propensity"),
            map(_estimate_cells, mine),
        )
        _show_means([*{each.arm: each for each in reversed(mine)}.values()][::-1])
        for estimate in {each.arm: each for each in mine}.values():
            _show_explanations(estimate)


def _levels(estimates: Sequence[Estimate]) -> str:
    """In the order of the rows."""
    levels = dict.fromkeys(f"{100 * each.level:g}%" for each in estimates)
    return f"{', '.join(levels)} interval"


def _show_means(estimates: Sequence[Estimate]) -> None:
    rows = [[each.arm, *_mean_cells(each)] for each in estimates if each.mean is not None]
    if rows:
        level = _levels(estimates)
        show_table(("arm", "its mean", "control's mean", "relative effect", level), rows)
    for each in estimates:
        if recent := each.recent:
            when = f" at {recent.since}" if recent.since else ""
            say(
                f"{each.arm}: in the {recent.n:,} rows since a change was detected{when}, the "
                f"effect is {number(recent.estimate)} ({interval(recent)})."
            )


def _mean_cells(estimate: Estimate) -> list[str]:
    shares = estimate.relative, estimate.relative_low, estimate.relative_high
    relative, low, high = ("-" if share is None else f"{share:+.1%}" for share in shares)
    bounds = "-" if estimate.relative_low is None else f"{low} to {high}"
    return [number(estimate.mean), number(estimate.control_mean), relative, bounds]


def _show_explanations(estimate: Estimate) -> None:
    arm = estimate.arm
    if len(estimate.weights) > 1 and estimate.explanations:
        say(f"{arm}: scores blend {_shares(estimate.weights)}")
    for name, found in estimate.explanations.items():
        if found.importance:
            say(f"{arm}: {name}'s uplift varies with {_shares(found.importance)}")
        for heading, findings in (("rule", found.rules), ("projection", found.projection)):
            if findings:
                headers = f"{arm}: {name}'s {heading}", "effect", "std. error", "95% interval"
                show_table(headers, ([each.name, *_figures(each)] for each in findings))


def _shares(shares: dict[str, float]) -> str:
    greatest = sorted(shares, key=lambda name: -shares[name])[:SHOWN_SHARES]
    return ", ".join(f"{name} {shares[name]:.0%}" for name in greatest if shares[name] >= 0.005)


def _figures(found: Estimate | Finding) -> list[str]:
    return [number(found.estimate), number(found.standard_error), interval(found)]


def _estimate_cells(estimate: Estimate) -> list[str]:
    figures = _figures(estimate)
    return [estimate.arm, estimate.estimator, *figures, f"{estimate.n:,}", estimate.propensity]


def show_alerts(alerts: Iterable[Alert]) -> None:
    for alert in alerts:
        about = " ".join(filter(None, (alert.experiment, alert.metric)))
        say(f"{alert.kind}{f' ({about})' if about else ''}: {alert.message}", "yellow")
        if alert.overlap:
            show_overlap(alert.overlap, alert.arm or "arm")


def show_overlap(overlap: Overlap, arm: str) -> None:
    ranges = zip(pairwise(overlap.edges), overlap.control, overlap.arm, strict=True)
    show_table(
        (f"propensity of {arm}", "control's units", f"{arm}'s units"),
        ((f"{a:g} to {b:g}", f"{c:.1%}", f"{t:.1%}") for (a, b), c, t in ranges if c or t),
    )
    rows = [
        (segment, f"{c:.1%}", f"{t:.1%}", f"{raw:+.2f}", "-" if left is None else f"{left:+.2f}")
        for segment, c, t, raw, left in map(structs.astuple, overlap.balance)
    ]
    if rows:
        show_table(("segment", "of control", f"of {arm}", "std. difference", "weighted"), rows)


def show_tally(tally: Tally) -> None:
    counts = {"assignments": tally.assignments, "outcomes": tally.outcomes}
    optional = {"profiles": tally.profiles, "requests": tally.requests}
    counts |= {kind: fates for kind, fates in optional.items() if fates != Fates()}
    show_table(
        ("", *Fates.__struct_fields__),
        ((kind, *(f"{n:,}" for n in structs.astuple(fates))) for kind, fates in counts.items()),
    )
    say(f"{tally.rows:,} rows; {tally.crossovers:,} repeats named another arm.")
