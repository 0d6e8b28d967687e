"""Gives coupons to the visitors on whom they pay, and learns who those are.

python visitors.py &
faust -A app worker -l info

The estimates, which close in on 3, are on the topic shop.estimates.
"""

from datetime import UTC, datetime
from pathlib import Path

import faust

from liftstream.faust import attach
from liftstream_schemas import Assignment

app = faust.App(
    "shop-agents",
    broker="kafka://localhost:9092",
    broker_session_timeout=10,  # how long agents stand still after a crash; Faust's default is 60
    web_bind="127.0.0.1",
)
lift = attach(app, Path(__file__).with_name("liftstream.toml"))


class Visit(faust.Record):
    visitor: str
    age: int
    channel: str


visits = app.topic("shop-visits", value_type=Visit)
pager = app.topic("shop-pager", value_type=str, value_serializer="raw")


@app.agent(visits)
async def assign(stream):
    async for visit in stream:
        features = {"age": visit.age, "channel": visit.channel}
        answer = lift.scorer.score("coupon", features, unit=visit.visitor)
        # After a crash Faust repeats visits, and a newer model may pick another arm. Stamped with
        # the time of the choice, such a repeat loses to the first assignment.
        assignment = Assignment(
            unit=visit.visitor,
            experiment="coupon",
            arm=answer.arm,
            time=datetime.now(UTC),
            features=features,
            propensity=answer.propensity,
        )
        # Faust counts the visit as done when this turn ends, so wait for Kafka's receipt.
        receipt = await lift.assignments.send(key=visit.visitor, value=assignment)
        await receipt


@app.agent(lift.alerts)
async def page(stream):
    async for alert in stream:
        receipt = await pager.send(key=alert.id, value=f"{alert.kind}: {alert.message}")
        await receipt
