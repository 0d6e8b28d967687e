"""The latest note of each key."""

from collections.abc import Iterable

from liftstream.status import InputStatus, JoinStatus, Key, Note, Raised, Roster, Standing
from liftstream_schemas import Alert

ALERTS_OF_A_KIND = 10  # for each subject, so that one that recurs hides no other


class Board:
    def __init__(self) -> None:
        self.standings: dict[Key, Standing] = {}
        self.joins: dict[int, JoinStatus] = {}
        self.rosters: dict[int, Roster] = {}
        self.inputs: dict[Key, InputStatus] = {}
        self.heard_at: dict[int, int] = {}  # by join, on the wall clock
        self.unreadable: set[bytes | None] = set()  # the keys of such notes
        self._alerts: dict[tuple[str | None, ...], dict[str, Alert]] = {}

    def pin(self, notes: Iterable[Note], at: int | None = None) -> None:
        for note in notes:
            match note:
                case Standing():
                    self.standings[note.key] = note
                case Raised(alert):
                    self._pin_alert(alert)
                case Roster():
                    self.rosters[note.partition] = note
                case InputStatus():
                    self.inputs[note.key] = note
                case JoinStatus():
                    self.joins[note.partition] = note
                    if at is not None:
                        self.heard_at[note.partition] = at

    def alerts(self) -> list[Alert]:
        """The latest first."""
        alerts = [alert for alike in self._alerts.values() for alert in alike.values()]
        return sorted(alerts, key=lambda alert: alert.time or "")[::-1]

    def _pin_alert(self, alert: Alert) -> None:
        alike = self._alerts.setdefault((alert.kind, alert.experiment, alert.metric, alert.arm), {})
        alike[alert.id] = alert
        if len(alike) > ALERTS_OF_A_KIND:
            del alike[next(iter(alike))]
