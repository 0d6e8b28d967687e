"""All that one share of the join remembers."""

from msgspec import Struct, field

from liftstream.blocks import Progress
from liftstream.config import Config
from liftstream.join.endings import Endings
from liftstream.join.first_assignment import winners
from liftstream.join.ledger import Ledger
from liftstream.join.outages import Outages
from liftstream.join.profiles import ProfileBook, Upkeep
from liftstream.join.tables import Displaced, Exposures, HeldOutcomes, Windows
from liftstream.join.ticks import TICKS, time_passed
from liftstream.join.watermark import Inputs
from liftstream.state.index import Index
from liftstream.state.store import Store
from liftstream.state.timeline import Timeline
from liftstream.tally import Tally
from liftstream.times import DAWN


class JoinState(Struct):
    inputs: Inputs = field(default_factory=Inputs)
    closed: int = DAWN  # the tick up to which windows have closed
    horizon: int = DAWN
    entered: int = DAWN  # the watermark of the assignments alone
    endings: Endings = field(default_factory=Endings)
    arms: dict[str, set[str]] = field(default_factory=dict)  # by experiment
    began: dict[str, int] = field(default_factory=dict)  # about when each had its first unit
    metrics: set[str] = field(default_factory=set)
    tally: Tally = field(default_factory=Tally)
    outages: Outages = field(default_factory=Outages)
    upkeep: Upkeep = field(default_factory=Upkeep)
    sent: Progress | None = None

    @property
    def watermark(self) -> int:
        return time_passed(self.closed)


class Holdings:
    def __init__(self, config: Config, store: Store) -> None:
        self.config, self._store = config, store
        self.state = state = store.load("join", JoinState) or JoinState()
        state.endings.configure(config)
        self.windows = Timeline(store, "windows", Windows)
        self.displaced = Timeline(store, "displaced", Displaced)
        self.exposures = Index(store, "exposures", Exposures.empty(), state.endings.remembered)
        self.outcomes = Index(
            store, "outcomes", HeldOutcomes.empty(), lambda held: held.time >= state.horizon
        )
        self.profiles = ProfileBook(store, state.upkeep)
        # A new metric gives earlier units no row. Those still open are counted as they close.
        for name in config.metrics.keys() - state.metrics:
            state.tally.unobserved += state.tally.assignments.used - self.open_windows(name)
        state.metrics = set(config.metrics)

    def released(self, window: int) -> int:
        """The tick of the last assignment whose window of this length has closed."""
        return self.state.closed - window * TICKS

    def open_windows(self, metric: str) -> int:
        start = self.released(self.config.metrics[metric].window)
        return self.windows.count_after(start) - self.displaced.count_after(start)

    def ledger(self) -> Ledger:
        state = self.state

        def winners_of(outcomes: HeldOutcomes) -> Exposures:
            found = winners(self.exposures.find(outcomes.key))
            return found[state.endings.in_time(found)]

        since = {name: state.inputs.observed_since(name) for name in self.config.metrics}
        return Ledger(self.config, state.closed, state.horizon, since, winners_of)

    def save(self) -> None:
        self.windows.save()
        self.displaced.save()
        self._store.save("join", self.state)
