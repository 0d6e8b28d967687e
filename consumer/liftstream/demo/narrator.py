"""Tells on the terminal what the worker publishes, beside the truth."""

from liftstream.cli import display
from liftstream.cli.evaluations import show_segments, show_verdict
from liftstream.demo.shop import KINDS, Customer, Shop
from liftstream_schemas import Alert, Estimate, Evaluation, Score

SAMPLE_EVERY = 12_000  # scores
_COLUMNS = "{:>12}  {:>9}  {:>20}  {:>7}"


class Narrator:
    def __init__(self, shop: Shop, page: str) -> None:
        self._shop, self._page = shop, page
        self.scores = self.rows = 0
        self._samples: dict[str, tuple[Score, Customer]] = {}
        self._evaluation: Evaluation | None = None
        self._needs_header = True

    def score(self, score: Score) -> None:
        # The embedded broker also shows the scores of a transaction that was aborted.
        if (customer := self._shop.unscored.pop(score.unit, None)) is None:
            return
        self.scores += 1
        if score.uplift:
            self._samples[customer.kind] = score, customer
        if self.scores % SAMPLE_EVERY == 0:
            self.show_samples()
            self.show_page()

    def estimate(self, estimate: Estimate) -> None:
        self.rows = estimate.n
        if self._needs_header:
            display.say(_COLUMNS.format("closed rows", "effect", "95% interval", "truth"), "bold")
            self._needs_header = False
        figures = display.number(estimate.estimate), display.interval(estimate)
        truth = display.number(self._shop.true_effect(estimate.n))
        display.say(_COLUMNS.format(f"{estimate.n:,}", *figures, truth))

    def evaluation(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation

    def alert(self, alert: Alert) -> None:
        display.say()
        display.show_alerts([alert])
        display.say(f"(In truth, a rival opened after customer {self._shop.change_at:,}.)", "dim")
        display.say()
        self._needs_header = True

    def show_page(self) -> None:
        display.say(f"Watch it live at {self._page}", "bold cyan")
        display.say()

    def show_samples(self) -> None:
        if samples := [self._samples.pop(kind) for kind in KINDS if kind in self._samples]:
            display.show_table(
                ("sample score", "predicted uplift", "true uplift", "in truth"),
                (
                    (score.unit, f"{uplift:+.3f}", f"{customer.uplift:+.3f}", customer.kind)
                    for score, customer in samples
                    for uplift in (score.uplift or {}).values()
                ),
            )
            if self._evaluation:
                show_verdict(self._evaluation)
                show_segments(self._evaluation)
            self._needs_header = True
