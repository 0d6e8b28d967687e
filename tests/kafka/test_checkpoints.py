import pytest

from liftstream.kafka.changelog import FORMAT
from tests.kafka import checkpoint
from tests.support import reference
from tests.support.app import last_estimates
from tests.support.events import keyed


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_the_state_of_every_format_opens_whole(kafka, tmp_path, format):
    with checkpoint.application(kafka, tmp_path) as app:
        stored = checkpoint.load(app, checkpoint.FOLDER / f"format-{format}.msgpack.xz")
        app.run(checkpoint.STOP + 0.5)  # closes no more, and publishes again
        reopened = last_estimates(app.read("estimates"))
        assert reopened.keys() == last_estimates(stored["estimates"]).keys()
        for key, estimate in last_estimates(stored["estimates"]).items():
            assert reopened[key]["n"] == estimate["n"] > 500
            # The unfinished span is learned anew, by this release's methods.
            slack = estimate["standard_error"] / 4
            assert reopened[key]["estimate"] == pytest.approx(estimate["estimate"], abs=slack)

        app.run(checkpoint.END)
        rows = reference.rows(*stored["events"], checkpoint.CONFIG["metrics"], checkpoint.END)
        assert keyed(stored["joined"] + app.read("joined")) == rows
        assert {e["n"] for e in last_estimates(app.read("estimates")).values()} == {len(rows)}
        assert app.read("scores") == [], "no input was read twice"
