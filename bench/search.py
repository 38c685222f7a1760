"""Finds the fastest way to do a job whose steps each have several spellings."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


class Search(Generic[T]):
    """Times choices, each once. A choice has a spelling for each step, or one for the whole.

    The timing function is given the best time so far, so that it can give up on a
    loser, and returns infinity for a choice that fails.
    """

    def __init__(self, timing: Callable[[tuple[T, ...], float], float]) -> None:
        self.timing = timing
        self.times: dict[tuple[T, ...], float] = {}

    def cost(self, choice: tuple[T, ...]) -> float:
        """Returns the time of a choice."""
        if choice not in self.times:
            self.times[choice] = self.timing(choice, min(self.times.values(), default=math.inf))
        return self.times[choice]

    def descend(
        self, best: tuple[T, ...], time: float, steps: Sequence[Iterable[T]]
    ) -> tuple[T, ...]:
        """Changes one step at a time, from a choice and its time, and keeps each gain."""
        for n, spellings in enumerate(steps):
            for spelling in spellings:
                changed = (*best[:n], spelling, *best[n + 1 :])
                if self.cost(changed) < time:
                    best, time = changed, self.cost(changed)
        return best

    def best(self) -> tuple[T, ...] | None:
        """Returns the fastest choice that has been timed and did not fail."""
        working = [choice for choice, time in self.times.items() if time < math.inf]
        return min(working, key=self.cost, default=None)
