"""What the benchmarks in Python share: contenders take turns, and a ratio is held to its target."""

import os
import statistics
import sys
from collections.abc import Callable

ROUNDS = 5
CORES = os.sched_getaffinity(0)
missed: list[str] = []

Rate = Callable[[], float]


def medians(contenders: dict[str, Rate]) -> list[float]:
    rounds = [[rate() for rate in contenders.values()] for _ in range(ROUNDS)]
    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, rate in zip(contenders, rates, strict=True):
        print(f"  {name}: {rate:,.1f} a second")
    return rates


def target(name: str, figure: float, is_met: bool, wanted: str) -> None:
    print(f"  {name}: {figure:,.2f} (target: {wanted}){'' if is_met else ' MISSED'}")
    if not is_met:
        missed.append(name)


def main(*benchmarks: Callable[[], None]) -> None:
    """Runs those that the command line names, or all, on one core."""
    os.sched_setaffinity(0, {min(CORES)})
    for benchmark in benchmarks:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(benchmark.__name__, flush=True)
            benchmark()
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)
