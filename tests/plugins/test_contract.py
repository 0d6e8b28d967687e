"""The contract is all that the built-ins use, and all of it is documented."""

import ast
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

from liftstream import plugin, testing

ROOT = Path(__file__).parents[2]


def nodes(folder):
    paths = (ROOT / folder).rglob("*.py")
    return [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]


def private_names(nodes):
    """Those that the code defines for itself."""
    names = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    stored = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    names |= {getattr(node, "attr", getattr(node, "id", "")) for node in stored}
    return {name for name in names if re.match("_[a-z]", name)}


def test_built_ins_import_only_exported_names():
    for node in nodes("plugins"):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "liftstream":
            assert node.module == "liftstream.plugin"
            assert {alias.name for alias in node.names} <= set(plugin.__all__)
        if isinstance(node, ast.Import):
            assert not any(alias.name.split(".")[0] == "liftstream" for alias in node.names)


def test_built_ins_touch_no_private_attribute_but_their_own():
    code = nodes("plugins")
    used = {n.attr for n in code if isinstance(n, ast.Attribute) and re.match("_[a-z]", n.attr)}
    assert used - private_names(code) <= {"_replace", "_asdict", "_fields", "_make"}


@pytest.mark.parametrize("module", [plugin, testing])
def test_every_exported_name_is_in_the_reference(module):
    page = (ROOT / "docs" / "plugins.md").read_text()
    assert [name for name in module.__all__ if not re.search(rf"`{name}[`(]", page)] == []


@pytest.mark.parametrize("package", ["liftstream", "liftstream_plugins", "liftstream_schemas"])
def test_each_package_says_that_it_is_typed(package):
    assert (files(package) / "py.typed").is_file()


def test_the_checks_import_neither_pytest_nor_a_plugin():
    code = "import sys, liftstream.testing; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pytest", "liftstream_plugins"} & set(imported)
