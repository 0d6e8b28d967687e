"""A worker that dies after sending scores and before sending its state.

python crashing.py (with|without)-transactions run CONFIG
"""

import os
import sys

from liftstream.cli.main import main
from liftstream.kafka.clients import Clients

build_producer = Clients.producer


class Doomed:
    def __init__(self, clients, identity=None):
        self._transactional = TRANSACTIONS and identity
        self._producer = build_producer(clients, identity if TRANSACTIONS else None)
        self._scored = False

    def produce(self, topic, *arguments, **options):
        if self._scored and topic.endswith("-state"):
            self._producer.flush()
            os._exit(9)
        self._scored |= topic.endswith(".scores")
        self._producer.produce(topic, *arguments, **options)

    def __getattr__(self, name):
        if "transaction" in name and not self._transactional:
            return lambda *_: self._producer.flush()
        return getattr(self._producer, name)


if __name__ == "__main__":
    TRANSACTIONS = sys.argv.pop(1) == "with-transactions"
    Clients.producer = lambda clients, identity=None: Doomed(clients, identity)
    main()
