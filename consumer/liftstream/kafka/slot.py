"""A worker's own folder under ``state_dir``, and the identity kept there."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from liftstream.config import Config


class Slot(NamedTuple):
    folder: Path
    identity: str  # the worker's transactional.id and group.instance.id

    def cache(self, application: str) -> Path:
        """This application's folder. Those left by one that was since reset are deleted."""
        folder = self.folder / f"cache-{application}"
        for other in set(self.folder.glob("cache-*")) - {folder}:
            shutil.rmtree(other)
        return folder


def application_folder(config: Config) -> Path:
    return Path(config.state_dir).expanduser() / config.name


def slot_count(config: Config) -> int:
    """The most workers that have run from this folder at once."""
    return len(list(application_folder(config).glob("slot-*")))


@contextmanager
def lock_slot(config: Config) -> Iterator[Slot]:
    """Takes the first free slot, so that a restart finds its own place and its cache."""
    for number in count():
        folder = application_folder(config) / f"slot-{number}"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (folder / "identity").open("a+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            file.seek(0)
            if not (identity := file.read()):
                print(identity := f"{config.name}.{uuid4().hex}", end="", file=file, flush=True)
            yield Slot(folder, identity)
            return
