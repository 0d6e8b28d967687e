"""Runs the shop, the worker and the narrator together."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from tempfile import TemporaryDirectory

from confluent_kafka import OFFSET_BEGINNING
from msgspec import json

from liftstream.cli.display import say
from liftstream.config import Config
from liftstream.demo.brokers import embedded_broker, own_broker
from liftstream.demo.narrator import Narrator
from liftstream.demo.shop import Shop
from liftstream.kafka.clients import Clients
from liftstream.kafka.cluster import Place, partition_counts
from liftstream.kafka.reading import stretches
from liftstream.kafka.topics import Topics
from liftstream.kafka.worker import Worker
from liftstream_schemas import Alert, Estimate, Evaluation, Score

ENDLESS_CHANGE_AT = 30_000
BATCH, BATCH_SECONDS = 300, 0.1
MAX_UNSCORED = 1_500


def run_demo(kafka: str | None, units: int | None) -> None:
    say(
        "A shop mails a coupon to half its customers. Does it make them buy within the hour?",
        "bold",
    )
    say("In truth it wins back lapsed customers and puts members off, until a rival opens.")
    say("Starting the worker. Its first start compiles kernels. Ctrl-C stops the demo.")
    with (
        TemporaryDirectory() as folder,
        own_broker(kafka, folder) if kafka else embedded_broker(folder) as config,
        ThreadPoolExecutor(1) as thread,
    ):
        worker = Worker(config)
        running = thread.submit(worker.run)
        try:
            with suppress(KeyboardInterrupt):
                while worker.page is None and not running.done():
                    wait([running], BATCH_SECONDS)
                if worker.page:
                    _trade(config, units, running, worker.page)
        finally:
            worker.stop()
        running.result()


def _trade(config: Config, units: int | None, running: Future[bool], page: str) -> None:
    shop = Shop(change_at=units // 2 if units else ENDLESS_CHANGE_AT)
    narrator, clients, topics = Narrator(shop, page), Clients(config), Topics(config)
    narrator.show_page()
    producer, counts = clients.producer(), partition_counts(clients.admin())
    listeners = {
        topics.scores: lambda value: narrator.score(json.decode(value, type=Score)),
        topics.estimates: lambda value: narrator.estimate(json.decode(value, type=Estimate)),
        topics.evaluations: lambda value: narrator.evaluation(json.decode(value, type=Evaluation)),
        topics.alerts: lambda value: narrator.alert(json.decode(value, type=Alert)),
    }
    with closing(clients.reader()) as reader:
        places = [Place(topic, p) for topic in listeners for p in range(counts[topic])]
        reader.assign([place.at(OFFSET_BEGINNING) for place in places])
        while not running.done() and not narrator.scores == narrator.rows == units:
            if shop.customers != units and len(shop.unscored) < MAX_UNSCORED:
                assignments, outcomes = shop.serve(
                    min(BATCH, units - shop.customers) if units else BATCH
                )
                outcomes += shop.close() if shop.customers == units else []
                for topic, values in zip(topics.inputs, (assignments, outcomes), strict=True):
                    for number, value in enumerate(values):
                        producer.produce(topic, value, partition=number % counts[topic])
                producer.poll(0)
            for place, messages, _ in stretches(reader.consume(10_000, BATCH_SECONDS)):
                for message in messages:
                    listeners[place.topic](message.value())
    narrator.show_samples()
