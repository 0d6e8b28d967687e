import pytest

from liftstream.learn import registry


@pytest.fixture
def signing_key(monkeypatch):
    monkeypatch.setenv("LIFTSTREAM_SIGNING_KEY", "a key for these tests alone")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a module's ``Plugin`` an entry point, as installing its package would."""

    def install(name, source, group="estimator", target="Plugin", package=None):
        module = f"{package or name}_{tmp_path.name}"
        (tmp_path / f"{module}.py").write_text(source)
        (info := tmp_path / f"{module}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package or name}\nVersion: 1\n")
        points = f"[liftstream.{group}s]\n{name} = {module}:{target}\n"
        (info / "entry_points.txt").write_text(points)
        monkeypatch.syspath_prepend(tmp_path)
        forget()

    def forget():
        registry._points.cache_clear()
        registry.load.cache_clear()

    yield install
    forget()
