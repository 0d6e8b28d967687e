"""The commands that start the peers, whose libraries are fetched once into the cache folder."""

import subprocess
import venv
from pathlib import Path

from tests.support.broker import CACHE, maven_jars

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "benchmarks" / "peers"


def python_with(*requirements: str) -> Path:
    """The interpreter of an environment of its own, for a peer whose needs conflict with ours."""
    folder = CACHE / requirements[0].replace("==", "-")
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        venv.create(folder, symlinks=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        (folder / "installed").touch()
    return python


def java_with(main: str, *coordinates: str) -> list[str]:
    """Compiles a peer, and returns the command that runs it."""
    name = "-".join(coordinates[0].split(":")[1:])
    jars = maven_jars(name, *coordinates, "org.slf4j:slf4j-simple:1.7.36")
    classes = jars.with_name("classes")
    sources = [PEERS / f"{source}.java" for source in (main, "Job", "Event")]
    subprocess.run(["javac", "-cp", f"{jars}/*", "-d", classes, *sources], check=True)
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
    memory = ["-Xms4g", "-Xmx4g", "-XX:+UseParallelGC"]
    return ["java", *memory, quiet, "-cp", f"{classes}:{jars}/*", main]
