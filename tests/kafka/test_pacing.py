from contextlib import closing
from types import SimpleNamespace

from liftstream.config import load_config
from liftstream.kafka.clients import Clients
from liftstream.kafka.cluster import Place
from liftstream.kafka.pacing import Brake
from liftstream.times import DAY
from tests.support.app import wait_for
from tests.support.events import SETTINGS


def task(kind, topic, time):
    stage = SimpleNamespace(time=time, recipe=SimpleNamespace(kinds=[kind]))
    return SimpleNamespace(place=Place(topic, 0), position=0, at_end=False, stage=stage)


def test_a_topic_far_ahead_is_paused_only_while_the_other_has_unread_records(make_app):
    app = make_app(SETTINGS, partitions=(1, 1))
    config = load_config(app.config)
    ahead, behind = (
        task("assignments", app.assignments, 9 * DAY),
        task("outcomes", app.outcomes, DAY),
    )
    with closing(Clients(config).reader()) as consumer:

        def values():
            return [message.value() for message in consumer.consume(10, 0.5) if not message.error()]

        consumer.assign([ahead.place.at(0)])
        brake = Brake(config, consumer, [ahead, behind])
        brake.update()
        app.send(app.assignments, [b"waiting"])
        assert values() == []
        behind.at_end = True  # an outage of outcomes
        brake.update()
        assert wait_for(values, 20) == [b"waiting"]

        behind.at_end = False
        brake.update()
        consumer.assign([])  # a rebalance, after which the slow partition is another worker's
        consumer.assign([ahead.place.at(0)])
        Brake(config, consumer, [ahead])
        assert wait_for(values, 20) == [b"waiting"]
