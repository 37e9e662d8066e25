"""Rectangles of pixels."""

from collections.abc import Iterable
from typing import NamedTuple


class Rectangle(NamedTuple):
    """The right and bottom are exclusive. A slant turns it clockwise about its middle."""

    left: int
    top: int
    right: int
    bottom: int
    slant_degrees: float = 0

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def is_tall(self) -> bool:
        return self.height >= 1.5 * self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def moved(self, across: int, down: int) -> "Rectangle":
        left, top, right, bottom, slant = self
        return Rectangle(left + across, top + down, right + across, bottom + down, slant)

    def within(self, width: int, height: int) -> "Rectangle":
        left, top, right, bottom, slant = self
        return Rectangle(max(left, 0), max(top, 0), min(right, width), min(bottom, height), slant)

    def grown(self, across: int, down: int) -> "Rectangle":
        left, top, right, bottom, slant = self
        return Rectangle(left - across, top - down, right + across, bottom + down, slant)

    def joined(self, *others: "Rectangle") -> "Rectangle":
        lefts, tops, rights, bottoms, _ = zip(self, *others, strict=True)
        return Rectangle(min(lefts), min(tops), max(rights), max(bottoms))

    def share_in(self, others: Iterable["Rectangle"]) -> float:
        """Returns the share of its area that the others cover, if they do not overlap."""
        left, top, right, bottom, _ = self
        covered = sum(
            max(min(right, other.right) - max(left, other.left), 0)
            * max(min(bottom, other.bottom) - max(top, other.top), 0)
            for other in others
            if other.top < bottom and top < other.bottom
        )
        return min(covered / max(self.area, 1), 1)

    def is_much_like(self, other: "Rectangle") -> bool:
        return min(self.share_in([other]), other.share_in([self])) > 0.7

    def is_in_row_with(self, other: "Rectangle") -> bool:
        """Says whether the two are level, and about as high as each other."""
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return shared > 0.55 * max(self.height, other.height)
