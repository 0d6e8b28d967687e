import os
from pathlib import Path

import pytest

from tests.support.app import App
from tests.support.broker import missing_tools, running_broker


@pytest.fixture(scope="session")
def java():
    if missing := missing_tools():
        reason = f"Apache Kafka needs {' and '.join(missing)}; or set KAFKA_BOOTSTRAP"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def kafka(request):
    """The address of a real broker."""
    if address := os.environ.get("KAFKA_BOOTSTRAP"):
        yield address
        return
    request.getfixturevalue("java")
    with running_broker() as broker:
        yield broker.address


@pytest.fixture
def make_app(kafka, tmp_path):
    apps = []

    def make(settings, **options):
        apps.append(App(kafka, tmp_path, settings, **options))
        return apps[-1]

    yield make
    for app in apps:
        app.close()


@pytest.fixture(scope="session")
def hillstrom_path():
    path = Path(__file__).parents[2] / "shared" / "data" / "hillstrom.csv.gz"
    if not path.exists():
        pytest.skip("Hillstrom's data is not beside the checkout")
    return path
