"""Each file in deploy/ by its own tool, and against the others."""

import json
import os
import re
import tomllib
from pathlib import Path

import pytest

from liftstream.config import load_config, parse_config
from liftstream.web.guard import PUBLIC
from tests.support.app import LIFTSTREAM
from tests.support.broker import SETTINGS, VERSION

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
IMAGE = dict(re.findall(r"^([A-Z]+) (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE))
CONFIG_PATH = json.loads(IMAGE["CMD"])[-1]


def test_the_build_context_holds_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {project["project"]["readme"], *(Path(each).parts[0] for each in packages)}
    assert needed <= set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))


@pytest.fixture
def services(tool):
    arguments = "--file", DEPLOY / "compose" / "compose.yaml", "config", "--format", "json"
    result = tool("docker-compose", *arguments, env=os.environ | {"LIFTSTREAM_TOKEN": "t" * 16})
    assert not result.stderr
    return json.loads(result.stdout)["services"]


def test_compose_publishes_on_loopback_and_mounts_what_exists(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert len({port["published"] for port in ports}) == len(ports)
    for service in services.values():
        for volume in service.get("volumes", []):
            assert volume["type"] == "volume" or Path(volume["source"]).exists()


def test_compose_has_the_tested_broker_and_makes_the_inputs_first(services, read_yaml):
    config, broker = load_config(DEPLOY / "compose" / "liftstream.toml"), services["kafka"]
    assert broker["image"] == f"apache/kafka:{VERSION}"
    for key in (key for key in SETTINGS if key.endswith((".replication.factor", ".min.isr"))):
        assert broker["environment"][f"KAFKA_{key.upper().replace('.', '_')}"] == "1"
    assert config.kafka["bootstrap.servers"] in broker["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert services["topics"]["environment"]["TOPICS"].split() == list(config.topics)

    workers = {name: service for name, service in services.items() if "build" in service}
    for worker in workers.values():
        assert worker["depends_on"]["topics"]["condition"] == "service_completed_successfully"
        assert {volume["target"] for volume in worker["volumes"]} == {CONFIG_PATH, config.state_dir}
    (prometheus,) = read_yaml((DEPLOY / "prometheus" / "prometheus.yml").read_text())
    (job,) = prometheus["scrape_configs"]
    assert job["static_configs"][0]["targets"] == [f"{name}:{config.http.port}" for name in workers]


def test_kubernetes_runs_the_image_restricted_with_its_configuration(tool, read_yaml):
    result = tool("kustomize", "build", DEPLOY / "kubernetes")
    assert not result.stderr
    objects = {each["kind"]: each for each in read_yaml(result.stdout)}
    config = parse_config(tomllib.loads(objects["ConfigMap"]["data"][Path(CONFIG_PATH).name]))
    template = objects["StatefulSet"]["spec"]["template"]
    pod, labels = template["spec"], template["metadata"]["labels"]
    (worker,) = pod["containers"]

    assert objects["Service"]["spec"]["selector"] == labels
    assert objects["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    assert pod["volumes"][0]["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
    mounts = {mount["name"]: mount["mountPath"] for mount in worker["volumeMounts"]}
    assert mounts == {
        "config": str(Path(CONFIG_PATH).parent),
        "state": config.state_dir,
        "tmp": "/tmp",
    }
    assert worker["ports"][0]["containerPort"] == config.http.port == int(IMAGE["EXPOSE"])
    assert not config.http.is_loopback
    assert {
        worker[f"{n}Probe"]["httpGet"]["path"] for n in ("startup", "liveness", "readiness")
    } < PUBLIC
    secrets = [f"${{{e['name']}}}" for e in worker["env"] if "secretKeyRef" in e["valueFrom"]]
    assert config.http.token in secrets
    assert IMAGE["USER"] == "{runAsUser}:{runAsGroup}".format(**pod["securityContext"])
    assert worker["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }


def test_systemd_accepts_the_unit_and_rates_it_well(tool, tmp_path):
    text = (DEPLOY / "systemd" / "liftstream.service").read_text()
    unit = tmp_path / "liftstream.service"
    unit.write_text(text.replace("/opt/liftstream/bin/liftstream", LIFTSTREAM))
    # It only warns of a key that it does not know.
    assert unit.name not in tool("systemd-analyze", "verify", unit).stderr
    tool("systemd-analyze", "security", "--offline=true", "--threshold=15", unit)
    state_dir = load_config(DEPLOY / "systemd" / "liftstream.toml").state_dir
    assert f"StateDirectory={Path(state_dir).relative_to('/var/lib')}\n" in text


def test_the_workflow_and_the_scripts_are_sound(tool):
    tool("shellcheck", ROOT / ".ci" / "run", ROOT / "tests" / "deploy" / "install-tools")
    tool("actionlint", ROOT / ".github" / "workflows" / "test.yml")
