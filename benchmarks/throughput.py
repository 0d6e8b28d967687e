"""liftstream's whole job beside its peers' joins, on one real broker and the same events.

python -m benchmarks.throughput [--units N] [--repeats N] [--only NAME ...]
"""

import argparse
import sys
from statistics import median
from typing import NamedTuple

from benchmarks.arena import Arena, open_arena
from benchmarks.contenders import CONTENDERS, WARM_UP_UNITS, Liftstream
from benchmarks.timing import Cost
from benchmarks.workload import Workload


class Result(NamedTuple):
    units: int
    rate: float  # input messages a second
    cost: Cost
    checked: str


def race(arena: Arena, name: str, units: int, repeats: int) -> Result:
    contender = CONTENDERS[name]
    events = arena.events(Workload(round(units * contender.share)))
    costs, checks = zip(*(contender.run(arena, events) for _ in range(repeats)), strict=True)
    cost = Cost(*map(median, zip(*costs, strict=True)))
    return Result(events.workload.units, events.messages / cost.seconds, cost, checks[-1])


def show_result(name: str, result: Result) -> None:
    figures = "".join(f"{seconds:10.1f}" for seconds in result.cost)
    print(f"{name:16}{result.units:10,}{result.rate:12,.0f}{figures}  {result.checked}", flush=True)


def show_ratios(rates: dict[str, float]) -> None:
    ours = [name for name in rates if isinstance(CONTENDERS[name], Liftstream)]
    columns = {f"{our} / it": {name: rates[our] / rates[name] for name in rates} for our in ours}
    if "bare" in rates:
        columns = {"it / bare": {name: rates[name] / rates["bare"] for name in rates}} | columns
    if columns:
        print(f"\n{'ratios':16}" + "".join(f"{title:>20}" for title in columns))
        for name in rates:
            print(f"{name:16}" + "".join(f"{ratios[name]:20.3f}" for ratios in columns.values()))


def compare(arena: Arena, names: list[str], units: int, repeats: int) -> bool:
    """Prints the figures, and returns whether every contender has one."""
    race(arena, "bare", min(units, WARM_UP_UNITS), repeats=1)  # warms the broker's JVM
    times = "".join(f"{title:>10}" for title in ("seconds", "CPU s", "broker s"))
    print(f"{'':16}{'units':>10}{'messages/s':>12}{times}  checked", flush=True)
    rates = {}
    for name in names:
        try:
            result = race(arena, name, units, repeats)
        except RuntimeError as failure:
            print(f"{name:16}has no figure. {failure}", flush=True)
        else:
            rates[name] = result.rate
            show_result(name, result)
    show_ratios(rates)
    return len(rates) == len(names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--units", type=int, default=3_000_000, help="slow peers get a share")
    parser.add_argument("--repeats", type=int, default=1, help="the medians are reported")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    options = parser.parse_args()
    with open_arena() as arena:
        is_complete = compare(arena, [*dict.fromkeys(options.only)], options.units, options.repeats)
    sys.exit(not is_complete)


if __name__ == "__main__":
    main()
