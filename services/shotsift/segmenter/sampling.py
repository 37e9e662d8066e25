"""Takes frames at regular intervals from a shot whose length is not known in advance."""

from typing import Generic, TypeVar

T = TypeVar("T")

# With at least twice as many candidates as samples, a sample is at most a quarter of an
# interval from its place.
_CANDIDATES_PER_SAMPLE = 4


class RegularSampler(Generic[T]):
    """Holds a bounded number of items: when full, it keeps every other one and halves its pace."""

    def __init__(self, samples: int) -> None:
        self._samples = samples
        self._candidates: list[T] = []
        self._stride = 1
        self._seen = 0

    def add(self, item: T) -> None:
        if self._seen % self._stride == 0:
            if len(self._candidates) == self._samples * _CANDIDATES_PER_SAMPLE:
                del self._candidates[1::2]
                self._stride *= 2
            self._candidates.append(item)
        self._seen += 1

    def take(self) -> list[T]:
        """Divides all that was added into equal parts, and returns the item nearest each middle."""
        count = min(self._samples, self._seen)
        places = (int((part + 0.5) * self._seen / count) for part in range(count))
        last = len(self._candidates) - 1
        return [self._candidates[min(round(place / self._stride), last)] for place in places]
