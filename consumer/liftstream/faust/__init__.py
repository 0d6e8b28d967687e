"""Runs the worker as part of a Faust app. It needs the ``faust`` extra."""

try:
    import faust.transport.drivers.aiokafka  # noqa: F401  `import faust` passes with any aiokafka
except ImportError as error:
    raise ImportError(
        f"liftstream.faust needs liftstream's extra `faust`: pip install 'liftstream[faust]' "
        f"({error})"
    ) from error

from liftstream.faust.attachment import Attachment, attach

__all__ = ["Attachment", "attach"]
