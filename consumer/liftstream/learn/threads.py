"""Keeps linear algebra on one thread.

The models' matrices are small, so more threads only spin, and sums that are shared out among
threads depend on how many cores a machine has.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

_pools = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    with _pools().limit(limits=1, user_api="blas"):
        yield
