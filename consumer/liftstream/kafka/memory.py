"""Gives freed memory back to the system."""

import ctypes
import gc

# Models outlive the batches between which they were allocated. glibc then keeps the gaps, which
# with hundreds of models come to as much again as is in use. Other allocators lack this function.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_memory() -> None:
    gc.collect()  # a few objects in a cycle may hold large arrays, which the collector cannot see
    if _trim:
        _trim(0)
