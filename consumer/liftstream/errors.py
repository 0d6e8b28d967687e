"""Failures that a user can mend. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class LiftstreamError(Exception):
    """Its message names the cause and, where there is one, the remedy."""


class InputError(LiftstreamError, ValueError):
    """A setting, an argument or data that cannot be used as given."""


class NotInstalledError(InputError):
    """No installed package offers a plugin of that name."""


class PluginImportError(InputError):
    """A plugin that is installed, but fails to import or does not fit the plugin contract."""


class PluginWarning(UserWarning):
    """A plugin has failed, and the model goes on without it."""


class StateError(LiftstreamError):
    """Stored state that is torn, foreign, newer than this release, or differently configured."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    choices = sorted(known)
    if close := get_close_matches(word, choices, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from {', '.join(map(repr, choices))}."


class UnavailableError(LiftstreamError):
    """A service that does not answer now, and that a worker waits for."""
