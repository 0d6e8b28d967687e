"""Where compiled kernels are kept when liftstream's own folder is read-only.

Numba passes over a cache that it cannot write to, and fails on import if it finds no other. So it
is given a writable folder that starts as links to what ``liftstream compile`` left in the install.
It replaces files and never writes through them, so anything else is compiled and kept as usual.
"""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import Any

from numba.core.caching import CacheImpl, InTreeCacheLocator, UserWideCacheLocator
from xxhash import xxh3_64_hexdigest


class _Overlay(UserWideCacheLocator):
    """In the user's cache folder."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)  # type: ignore[no-untyped-call]
        self._prebuilt = Path(file).absolute().parent / "__pycache__"
        self._usual = Path(self._cache_path)

    def get_cache_path(self) -> str:
        return str(_overlay(self._prebuilt, self._place()))

    def _place(self) -> Path:
        return self._usual


class _TemporaryOverlay(_Overlay):
    """For a user without a home."""

    def _place(self) -> Path:
        return _private_folder() / self._usual.name


def allow_read_only_install() -> None:
    """``NUMBA_CACHE_DIR`` and a writable ``__pycache__`` still come first."""
    locators: list[Any] = CacheImpl._locator_classes
    after = locators.index(InTreeCacheLocator) + 1
    locators[after:after] = _Overlay, _TemporaryOverlay


@cache
def _overlay(prebuilt: Path, place: Path) -> Path:
    # An index names its data files by number, so one build's must never meet another's.
    indexes = b"".join(index.read_bytes() for index in sorted(prebuilt.glob("*.nbi")))
    folder = place / xxh3_64_hexdigest(indexes)
    folder.mkdir(parents=True, exist_ok=True)
    for file in prebuilt.glob("*.nb[ic]"):
        with suppress(FileExistsError):
            (folder / file.name).symlink_to(file)
    return folder


@cache
def _private_folder() -> Path:
    """Loading a kernel runs its code, so no other user may be able to write here."""
    folder = Path(gettempdir()) / f"liftstream-kernels-{os.geteuid()}"
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    status = folder.lstat()
    is_closed = stat.S_ISDIR(status.st_mode) and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    return folder if is_closed and status.st_uid == os.geteuid() else Path(mkdtemp())
