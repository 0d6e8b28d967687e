"""A Faust app that notes down the scores and alerts that it sees. Tests copy it and run it."""

from pathlib import Path

import faust

from liftstream.faust import attach

app = faust.App(
    "shop-agents",
    broker="kafka://localhost:9092",
    broker_session_timeout=6,
    broker_heartbeat_interval=1,
)
lift = attach(app, "shop.toml")


def note(name, line):
    with Path(name).open("a") as file:
        print(line, file=file)


@app.agent(lift.scores)
async def scores(stream):
    async for score in stream:
        note("scores", score.unit)


@app.agent(lift.alerts)
async def alerts(stream):
    async for alert in stream:
        note("alerts", alert.id)


@app.timer(0.2)
async def crash_when_asked():
    if Path("crash").exists():
        raise RuntimeError("asked to crash")


@app.command()
async def greet():
    await app.start_client()
    print("hello")
