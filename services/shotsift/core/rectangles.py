"""Rectangles of pixels."""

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
