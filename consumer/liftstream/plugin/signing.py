"""State that can only be pickled. Unpickling runs code, so such state is signed and checked."""

import hmac
import os
import pickle
from typing import Any

from liftstream.errors import InputError, StateError

KEY_VARIABLE = "LIFTSTREAM_SIGNING_KEY"
MIN_KEY_LENGTH = 16
_SIGNATURE_BYTES = 32


class Signer:
    """Refuses to be built without a key, so that a user hears of it at start.

    The key is read from the environment at each use, and is held by no object that could be stored
    or logged. Bytes signed for one ``purpose`` are refused for any other.
    """

    def __init__(self, purpose: str) -> None:
        self._purpose = purpose
        self._signature(b"")

    def dumps(self, value: object) -> bytes:
        content = pickle.dumps(value, protocol=5)
        return self._signature(content) + content

    def loads(self, data: bytes) -> Any:
        signature, content = data[:_SIGNATURE_BYTES], data[_SIGNATURE_BYTES:]
        if not hmac.compare_digest(signature, self._signature(content)):
            raise StateError(
                f"The stored state of {self._purpose} was not signed with this {KEY_VARIABLE}, "
                "so it was not loaded. Use the key that wrote it. If that is this key, someone "
                "else has written to the state."
            )
        return pickle.loads(content)

    def _signature(self, content: bytes) -> bytes:
        if len(os.environ.get(KEY_VARIABLE, "")) < MIN_KEY_LENGTH:
            raise InputError(
                f"The state of {self._purpose} can only be pickled, and must be signed. Set the "
                f"environment variable {KEY_VARIABLE} to a secret of at least {MIN_KEY_LENGTH} "
                "characters, the same for every worker, such as from `openssl rand -hex 32`."
            )
        key = hmac.digest(os.fsencode(os.environ[KEY_VARIABLE]), self._purpose.encode(), "sha256")
        return hmac.digest(key, content, "sha256")
