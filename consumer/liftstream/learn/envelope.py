"""State as bytes that say what they are, in which format, and whether they are whole."""

from xxhash import xxh3_64_digest

from liftstream.errors import StateError
from liftstream.packing import pack, unpack
from liftstream.plugin import State

FORMAT = 1
_DIGEST_BYTES = 8


def seal(kind: str, state: State) -> bytes:
    content = pack(state)
    return b"".join((_label(kind), bytes([FORMAT]), xxh3_64_digest(content), content))


def is_sealed(kind: str, data: bytes) -> bool:
    label = _label(kind)
    return len(data) > len(label) and data[: len(label)] == label


def unseal(kind: str, data: bytes) -> State:
    label = _label(kind)
    if not is_sealed(kind, data):
        raise StateError(f"These bytes are not a liftstream {kind}.")
    if (found := data[len(label)]) != FORMAT:
        raise StateError(
            f"This {kind} has format {found}, and this release reads format {FORMAT}. "
            "Use the release that wrote it, or a later one."
        )
    body = data[len(label) + 1 :]
    digest, content = body[:_DIGEST_BYTES], body[_DIGEST_BYTES:]
    if xxh3_64_digest(content) != digest:
        raise StateError(f"This {kind} is torn: its bytes do not match their checksum.")
    return unpack(content, State)


def copied(state: State) -> State:
    return unpack(pack(state), State)


def _label(kind: str) -> bytes:
    return f"liftstream {kind}\n".encode()
