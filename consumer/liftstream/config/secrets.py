"""Settings for a client, which may hold secrets."""

import os
import re
from collections.abc import Mapping

from liftstream.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_KEY = re.compile(r"password|secret|token|key\.pem|user\.info|oauthbearer\.config")


class ClientSettings:
    """Takes ``${NAME}`` from the environment, and keeps what it took out of messages."""

    def __init__(self, table: str, settings: Mapping[str, object]) -> None:
        self._table, self._secrets = table, set[str]()
        self.values = {key: self._expand(key, value) for key, value in settings.items()}
        self._secrets |= {
            str(value) for key, value in self.values.items() if _SECRET_KEY.search(key)
        }

    def redact(self, text: str) -> str:
        for secret in sorted(filter(None, self._secrets), key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return re.sub(r"(?<=://)[^/@\s]+@", "[hidden]@", text)

    def _expand(self, key: str, value: object) -> object:
        def look_up(match: re.Match[str]) -> str:
            if match[1] not in os.environ:
                raise InputError(
                    f'{self._table}."{key}": the environment has no {match[1]}. Export it.'
                )
            self._secrets.add(os.environ[match[1]])
            return os.environ[match[1]]

        return _VARIABLE.sub(look_up, value) if isinstance(value, str) else value
