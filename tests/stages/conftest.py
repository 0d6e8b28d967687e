import pytest


@pytest.fixture
def small_limits(monkeypatch):
    """Lets a few hundred rows take the paths that millions do."""
    for name, value in {
        "state.segments.SEAL_BYTES": 1_000,
        "state.timeline.SEGMENT_ROWS": 12,
        "state.timeline.SORTED_ROWS": 60,
        "state.index.MEMORY_ROWS": 25,
        "state.runs.MERGE_ROWS": 40,
        "state.runs.RESIDENT_BYTES": 0,
        "state.store.PART_BYTES": 1_500,
        "join.profiles.SWEEP_PIECES": 60,
        "join.closing.STEP_ROWS": 25,
    }.items():
        monkeypatch.setattr(f"liftstream.{name}", value)
