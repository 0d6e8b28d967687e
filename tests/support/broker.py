"""A real Apache Kafka broker on loopback, from Maven's jars."""

import base64
import fcntl
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

VERSION = "4.4.0"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "liftstream"
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,"
    + ",".join(f"{name}:{name}" for name in ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")),
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 2,
    "group.initial.rebalance.delay.ms": 0,
}


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def maven_jars(name, *coordinates):
    """The folder that holds these artifacts and all that they need, fetched once."""
    folder = CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "fetched").exists():
            dependencies = "".join(
                "<dependency><groupId>{}</groupId><artifactId>{}</artifactId>"
                "<version>{}</version></dependency>".format(*coordinate.split(":"))
                for coordinate in coordinates
            )
            (folder / "pom.xml").write_text(
                "<project><modelVersion>4.0.0</modelVersion><groupId>liftstream</groupId>"
                "<artifactId>jars</artifactId><version>1</version>"
                f"<dependencies>{dependencies}</dependencies></project>"
            )
            goal = ["dependency:copy-dependencies", "-DoutputDirectory=libs"]
            subprocess.run(["mvn", "--quiet", "--batch-mode", *goal], cwd=folder, check=True)
            (folder / "fetched").touch()
    return folder / "libs"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Broker:
    def __init__(self, folder, settings):
        self.folder, self._process = folder, None
        port, controller = free_port(), free_port()
        self.address = f"127.0.0.1:{port}"
        listeners = [f"PLAINTEXT://{self.address}", f"CONTROLLER://127.0.0.1:{controller}"]
        settings = SETTINGS | settings
        settings["listeners"] = ",".join([*listeners, *settings.get("listeners", [])])
        settings["controller.quorum.voters"] = f"1@127.0.0.1:{controller}"
        settings["log.dirs"] = folder / "logs"
        self._properties = folder / "server.properties"
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        jars = maven_jars(
            f"kafka-{VERSION}",
            f"org.apache.kafka:kafka_2.13:{VERSION}",
            "org.slf4j:slf4j-simple:1.7.36",
        )
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        self._java = ["java", "-Xmx1g", quiet, "-cp", f"{jars}/*"]
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        formatting = ["format", f"--cluster-id={cluster}", "-c", self._properties]
        subprocess.run(
            [*self._java, "kafka.tools.StorageTool", *formatting], check=True, capture_output=True
        )

    def start(self):
        with (self.folder / "broker.log").open("a") as log:
            command = [*self._java, "kafka.Kafka", self._properties]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        settings = {"log_level": 0, "reconnect.backoff.max.ms": 200}
        admin = AdminClient({"bootstrap.servers": self.address, **settings})
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                admin.list_topics(timeout=1)
                return
            except KafkaException:
                pass
        raise RuntimeError("Kafka did not start:\n" + (self.folder / "broker.log").read_text())

    def kill(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def running_broker(**settings):
    with tempfile.TemporaryDirectory() as folder:
        broker = Broker(Path(folder), settings)
        try:
            broker.start()
            yield broker
        finally:
            broker.kill()
