"""A worker's server, seen from outside."""

import json
from contextlib import suppress
from pathlib import Path

import httpx2
from prometheus_client.parser import text_string_to_metric_families

from tests.support.app import wait_for


def logged(worker):
    """Fails on a line that is not JSON."""
    return [json.loads(line) for line in worker.log.read_text().split("\n")[:-1]]


def server_of(worker):
    """The id of its web server's process."""
    threads = Path(f"/proc/{worker.pid}/task").iterdir()
    return int("".join((thread / "children").read_text() for thread in threads))


class Served:
    def __init__(self, worker):
        self.worker = worker

        def announced():
            assert worker.poll() is None, worker.log.read_text()
            return [line["address"] for line in logged(worker) if line["event"] == "serving"]

        (self.address,) = wait_for(announced)
        self.client = httpx2.Client(base_url=self.address, timeout=120, trust_env=False)
        self.get, self.post = self.client.get, self.client.post

    def status(self, probe):
        """None once nothing listens."""
        with suppress(httpx2.TransportError):
            answer = self.get(probe)
            return answer.status_code, answer.json()["status"]

    def ready(self):
        wait_for(lambda: self.status("readyz") == (200, "running"))
        return self

    def view(self, **query):
        return self.get("view.json", params=query).json()

    def metrics(self):
        """By name and then the labels' values, in the order of the labels' names."""
        return {
            (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
            for family in text_string_to_metric_families(self.get("metrics").text)
            for sample in family.samples
        }
