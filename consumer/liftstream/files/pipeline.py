"""Join, learn and score in one process, with one partition each."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec.structs import replace

from liftstream.blocks import EventBlock
from liftstream.config import Config
from liftstream.join.stage import Join
from liftstream.learn.stage import Learn, Published
from liftstream.output import Output
from liftstream.score.stage import Scoring
from liftstream.state.store import Store
from liftstream.times import SECOND


class Pipeline:
    def __init__(self, config: Config, until: int, folder: Path, stack: ExitStack) -> None:
        config = replace(config, partitions=1)
        self._stores = [stack.enter_context(closing(Store(folder / n))) for n in ("join", "learn")]
        self.join = Join(config, 0, self._stores[0], until)
        self._learn = Learn(config, 0, self._stores[1], Published())
        self._scoring = Scoring(config)
        self._now = 0  # a second for each step, so that the output does not depend on the machine

    def run(self, block: EventBlock) -> Iterator[Output]:
        """Steps until the block and all that it sets off are done."""
        yield self._step(block)
        while self.join.busy or self._learn.busy(self._now):
            yield self._step(EventBlock([]))

    def _step(self, block: EventBlock) -> Output:
        output = Output()
        self._now += SECOND
        self.join.step(block, output)
        self._scoring.step(list(self.join.to_score(block)), output)
        self._learn.step(output.row_blocks, self._now, output)
        for model in output.models:
            self._scoring.use(model)
        self.join.save()
        for store in self._stores:
            store.commit()
        return output
