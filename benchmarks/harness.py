"""Time our code and a peer in turn, on the same cores, after checking that their results agree."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any


@dataclass(frozen=True)
class Race:
    """One piece of work, done both ways. `agree` raises unless the two results match."""

    work: str
    peer: str
    target: float
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    agree: Callable[[Any, Any], object]
    rounds: int = 5
    note: Callable[[float], str] = lambda seconds: ""

    def run(self) -> tuple[float, float]:
        """Median seconds for ours and for the peer. The checked first call warms both up."""
        self.agree(self.ours(), self.theirs())
        pairs = [(rested(self.ours), rested(self.theirs)) for _ in range(self.rounds)]
        return median(ours for ours, _ in pairs), median(theirs for _, theirs in pairs)


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def rested(work: Callable[[], Any]) -> float:
    """The seconds of `work`, once the other side's library threads have stopped waiting in a busy loop."""
    time.sleep(0.15)
    return seconds(work)
