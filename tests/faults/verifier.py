"""Judges an application by what a ``read_committed`` consumer sees of it."""

from collections import Counter

import msgspec

from liftstream.config import load_config
from liftstream.files.replay import replay
from liftstream.kafka.clients import Clients
from liftstream.kafka.models import ModelFeed
from liftstream.times import SECOND
from tests.support import reference
from tests.support.app import encoded, last_estimates
from tests.support.events import keyed

STATISTICAL = {"effect_drift", "baseline_drift", "feature_drift", "sample_ratio", "overlap"}


def verify(app, assignments, outcomes, until):
    """Rows and scores must follow the rules, and the rest equal ``replay``. Returns the counts."""
    metrics = app.settings["metrics"]
    scores = Counter((s["experiment"], s["metric"], s["unit"]) for s in app.read("scores"))
    due = Counter((a["experiment"], name, str(a["unit"])) for a in assignments for name in metrics)
    assert not scores - due, f"{(scores - due).total()} scores were doubled"
    assert not due - scores, f"{(due - scores).total()} scores were lost"
    rows = keyed(app.read("joined"))
    assert rows == reference.rows(assignments, outcomes, metrics, until), "the rows differ"
    assert app.read("rejects") == []

    paths = app.folder / "assignments.jsonl", app.folder / "outcomes.jsonl"
    for path, events in zip(paths, (assignments, outcomes), strict=True):
        path.write_bytes(b"\n".join(map(encoded, events)))
    config = load_config(app.config)
    replayed = replay(
        config,
        dict(zip(("assignments", "outcomes"), paths, strict=True)),
        app.folder / "replayed",
        until * SECOND,
    )
    estimates = last_estimates(app.read("estimates"))
    assert estimates == last_estimates(msgspec.to_builtins(replayed.estimates)), "estimates differ"
    alerts = statistical(app.read("alerts"))
    assert alerts == statistical(msgspec.to_builtins(replayed.alerts)), "the alerts differ"
    reader = Clients(config).reader()
    models = ModelFeed(reader, f"{app.name}.models").news()
    reader.close()
    by_study = sorted(models, key=lambda model: (model.experiment, model.metric))
    assert by_study == replayed.models, "the models differ"
    counts = {"rows": len(rows), "scores": scores.total(), "alerts": alerts.total()}
    return counts | {"models": len(models)}


def statistical(alerts):
    return Counter(
        msgspec.json.encode(a, order="sorted") for a in alerts if a["kind"] in STATISTICAL
    )
