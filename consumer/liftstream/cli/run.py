"""The commands that act on a Kafka application."""

import signal
from typing import Annotated

import typer

from liftstream.cli.options import ConfigPath, Until, parse_until
from liftstream.errors import LiftstreamError


def run(config: ConfigPath, until: Until = None) -> None:
    """Run the worker. To scale out, start another with the same configuration."""
    from liftstream.cli.logs import configure_logs, logging_failure
    from liftstream.config import load_config

    configure_logs()
    with logging_failure():
        settings, time = load_config(config), parse_until(until)

        from liftstream.kafka.worker import Worker

        worker = Worker(settings, time)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: worker.stop())
        if not worker.run() and time is not None:
            raise LiftstreamError("Stopped before --until was reached. Run it again to go on.")


def reset(
    config: ConfigPath,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete an application's state and results, so that it reads its input from the start."""
    from liftstream.cli.display import say
    from liftstream.config import load_config
    from liftstream.kafka.reset import Reset

    plan = Reset(load_config(config))
    say("This deletes the following. The input topics stay as they are.")
    say(f"  consumer group {plan.group}")
    for line in [
        *(f"topic {topic}" for topic in plan.topics),
        *(f"folder {c}" for c in plan.caches),
    ]:
        say(f"  {line}")
    if not yes:
        typer.confirm("Delete them?", abort=True)
    plan.carry_out()
    say("Deleted.")
