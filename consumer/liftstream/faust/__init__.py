"""Runs the worker as part of a Faust app. It needs the ``faust`` extra."""

try:
    import faust.transport.drivers.aiokafka  # noqa: F401  `import faust` passes with any aiokafka
except ImportError as error:
    raise ImportError(
        "liftstream.faust needs the extra `faust`. In liftstream's checkout, run: "
        f"pip install '.[faust]' ({error})"
    ) from error

from liftstream.faust.attachment import Attachment, attach

__all__ = ["Attachment", "attach"]
