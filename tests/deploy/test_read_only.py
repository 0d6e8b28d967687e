"""A copy of the package that its user cannot write to."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import liftstream

USE_A_KERNEL = "from liftstream.mixing import mix; print(mix([1]))"
ANSWER = "[6238072747940578789]"


class Install:
    def __init__(self, folder, tool):
        self.site, self.home, self.tmp = (folder / name for name in ("site", "home", "tmp"))
        self._tool = tool
        source, caches = liftstream.__path__[0], shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, self.site / "liftstream", ignore=caches)
        self.home.mkdir()
        self.tmp.mkdir()

    def lock(self, has_home):
        self._tool("chmod", "-R", "a-w", self.site, *[self.home] * (not has_home))

    def unlock(self):
        self._tool("chmod", "-R", "u+w", self.site, self.home)

    def compiles(self, **variables):
        """Whether using a kernel has to compile it."""
        # Root heeds a file's mode only without this capability.
        confined = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"]
        variables |= {"PYTHONPATH": self.site, "HOME": self.home, "TMPDIR": self.tmp}
        variables |= {"NUMBA_DEBUG_CACHE": "1"}
        command = [*confined * (os.geteuid() == 0), sys.executable, "-c", USE_A_KERNEL]
        log = self._tool(*command, env=variables).stdout
        assert log.endswith(f"{ANSWER}\n")
        return "data saved" in log


@pytest.fixture
def install(tmp_path, tool):
    yield (install := Install(tmp_path, tool))
    install.unlock()


@pytest.mark.parametrize("has_home", [True, False])
def test_prebuilt_kernels_are_used_and_others_compiled_once(install, has_home):
    assert install.compiles(NUMBA_CPU_NAME="generic")
    install.lock(has_home)
    assert not install.compiles(NUMBA_CPU_NAME="generic")
    assert [install.compiles(), install.compiles()] == [True, False]  # for this processor
    assert any((install.home if has_home else install.tmp).rglob("*.nbc"))


def test_without_prebuilt_kernels_or_a_home_it_compiles_once(install):
    install.lock(has_home=False)
    assert [install.compiles(), install.compiles()] == [True, False]


def test_a_new_build_is_not_hidden_by_what_was_kept_for_the_old(install):
    install.compiles(NUMBA_CPU_NAME="generic")
    install.lock(has_home=True)
    install.compiles()
    install.unlock()
    with (install.site / "liftstream" / "mixing.py").open("a") as source:
        source.write("# upgraded\n")
    assert install.compiles()
    install.lock(has_home=True)
    assert not install.compiles()


def test_a_temporary_folder_that_others_can_write_to_is_left_alone(install):
    shared = Path(install.tmp, f"liftstream-kernels-{os.geteuid()}")
    shared.mkdir()
    shared.chmod(0o777)
    install.lock(has_home=False)
    assert install.compiles()
    assert not any(shared.iterdir())
