import json
import os
import shutil
import subprocess

import pytest


@pytest.fixture
def locate():
    def path_of(name):
        if not (path := shutil.which(name)):
            reason = f"This needs {name}; see tests/deploy/install-tools"
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
        return path

    return path_of


@pytest.fixture
def tool(locate):
    """Runs a program that must succeed."""

    def run(name, *arguments, **options):
        command = [locate(name), *arguments]
        result = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def read_yaml(tool):
    """Each document of a text, as plain data."""

    def read(text):
        lines = tool("yq", "--output-format=json", "--indent=0", input=text).stdout.splitlines()
        return list(map(json.loads, lines))

    return read
