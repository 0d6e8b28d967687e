"""Someone who does what a page says, in a folder and on a broker of the test's."""

import os
import re
import subprocess
import sys
import uuid
from pathlib import Path

from confluent_kafka.admin import AdminClient

from tests.docs.pages import ROOT, commands
from tests.support.app import wait_for
from tests.support.broker import free_port
from tests.web.served import Served

RUNS = re.compile(r"liftstream |curl .*localhost:8080/|python (?!-m (benchmarks|tests)\.)")


class Reader:
    def __init__(self, kafka, folder):
        self.kafka, self.folder = kafka, folder
        self.name, self.port, self.workers = f"t{uuid.uuid4().hex[:8]}", free_port(), []
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        own = {"PATH": path, "CHECKOUT": str(ROOT), "COLUMNS": "200", "no_proxy": "*"}
        self._options = {"cwd": folder, "env": os.environ | own, "text": True}

    def follow(self, blocks):
        """Returns what was printed. A page's Python blocks go on from one another."""
        printed, script = [], ""
        for block in blocks:
            if block.file and block.language != "sh":
                (self.folder / block.file).write_text(self._localized(block.text))
            elif block.language == "python":
                script += self._localized(block.text)
                printed.append(self._output(sys.executable, "-c", script))
            elif block.language == "sh":
                printed += map(self.type, filter(RUNS.match, commands(block)))
        return "\n".join(printed)

    def type(self, command):
        """A worker is left running, once it has results."""
        if not command.startswith("liftstream run ") or "--until" in command:
            return self._output("sh", "-c", self._localized(command))
        log = self.folder / f"worker-{len(self.workers)}.log"
        with log.open("w") as file:
            worker = subprocess.Popen(["sh", "-c", f"exec {command}"], stderr=file, **self._options)
        worker.log = log
        self.workers.append(worker)
        served = Served(worker).ready()
        question = {"experiment": "coupon", "features": {"age": 31}}
        wait_for(lambda: served.post("score", json=question).json().get("uplift"))
        wait_for(lambda: any(study["n"] > 9_000 for study in served.view()["studies"]))
        served.get("").raise_for_status()
        return log.read_text()

    def close(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        admin = AdminClient({"bootstrap.servers": self.kafka, "log_level": 0})
        if mine := [t for t in admin.list_topics(timeout=30).topics if t.startswith(self.name)]:
            for request in admin.delete_topics(mine).values():
                request.result()

    def _localized(self, text):
        text = re.sub(r'"shop(?!\.toml)', f'"{self.name}', text)
        text = text.replace('topic = "', f'topic = "{self.name}-')
        text = text.replace("port = 8080", f"port = {self.port}")
        text = text.replace("localhost:8080", f"127.0.0.1:{self.port}")
        return text.replace("localhost:9092", self.kafka)

    def _output(self, *command):
        result = subprocess.run(command, capture_output=True, timeout=600, **self._options)
        assert result.returncode == 0, f"{command[-1]}\n{result.stdout}{result.stderr}"
        return result.stdout
