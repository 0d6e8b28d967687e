"""Prints a check."""

from collections.abc import Sequence

from msgspec import json

from liftstream.check.findings import arms, describe, matched, merged, warnings
from liftstream.check.sampling import Sample
from liftstream.cli.display import say, show_table
from liftstream.config import Config
from liftstream.join.records import fields_of

EXAMPLES = 3


def show_check(config: Config, samples: Sequence[Sample]) -> None:
    for sample in samples:
        _show_topic(sample)
    if assignments := merged(samples, "assignments"):
        rows = (
            (name, arm + " (control)" * (arm == config.experiment(name).control), f"{count:,}")
            for name, counts in arms(assignments).items()
            for arm, count in sorted(counts.items())
        )
        show_table(("experiment", "arm", "assignments"), rows)
    if (share := matched(samples, "outcomes")) is not None:
        say(f"{share:.0%} of the counted outcomes match the unit of a sampled assignment.")
    found = list(warnings(config, samples))
    for warning in found:
        say(f"warning: {warning}", "yellow")
    if not found:
        say("Nothing looks wrong.", "green")


def _show_topic(sample: Sample) -> None:
    taken = ", ".join(f"{len(sample.tables.get(kind, ())):,} {kind}" for kind in sample.kinds)
    unreadable = sample.reasons.total()
    say(
        f"{sample.topic}: {sample.records:,} records gave {taken}; {unreadable:,} unreadable",
        "bold",
    )
    for kind, table in sample.tables.items():
        say(f"The last {kind}, as read:")
        for fields in fields_of(table[-EXAMPLES:]):
            say(f"  {json.encode(fields).decode()[:400]}")
        if kind == "outcomes":
            counts = ((event, f"{count:,}") for event, count in sample.events.most_common(15))
            show_table(("event", "records"), counts)
        elif features := describe(table.features):
            rows = (
                (f.name, " or ".join(f.types), f"{f.present:.0%}", f"{f.distinct:,}")
                for f in features
            )
            show_table(("feature", "type", "present", "values"), rows)
    say()
