"""A block of activations or errors, and the record of where it is not zero."""

from collections.abc import Iterator
from typing import Any

from bdl_assets.nets.fused.control import Variable, loop, where
from bdl_assets.nets.fused.lanes import count_true, nonzero, true_lane_numbers
from bdl_assets.nets.fused.layout import padded
from bdl_assets.nets.fused.target import BLOCK, GROUP, LANES
from bdl_assets.nets.fused.values import (
    INDEX,
    WORD,
    Pointer,
    Value,
    constant,
    splat,
)
from bdl_assets.nets.fused.workspace import Workspace

GROUPS = BLOCK // GROUP
PITCH = BLOCK + GROUP  # rows of a vector of units; the extra rows avoid cache-set conflicts


def offset_of(unit: Any, row: Any = 0) -> Any:
    """Values lie as [vector of units][row][lane]."""
    return unit // LANES * (PITCH * LANES) + row * LANES + unit % LANES


def block_size(units: int) -> int:
    """Floats for the values, and for the records that `Block` keeps after them."""
    return padded(units, LANES) * (PITCH + 1 + 2 * GROUPS) + GROUPS


class Block:
    """A unit is active in a group of rows unless it is zero in all of them."""

    def __init__(self, work: Workspace, offset: Value, units: Value) -> None:
        self.values, self._units = work.memory + offset, padded(units, LANES)
        self.groups = padded(work.count, GROUP) // GROUP  # that hold rows
        self.active_groups = (self.values + self._units * PITCH).to(
            WORD
        )  # per unit, a bit per group
        self._counts = self.active_groups + self._units
        self._lists = self._counts + GROUPS

    def find_active(self, skip_idle: Value) -> None:
        for unit in loop(self._units, LANES):
            self.active_groups.store(unit, 0)
        for group in loop(self.groups):
            units, offsets = self._lists_of(group)
            count, bit = Variable(0), (constant(1) << group).to(WORD)
            for unit in loop(self._units, LANES):
                rows = self.values + (unit * PITCH + group * (GROUP * LANES))
                vectors = [rows.load(row * LANES) for row in range(GROUP)]
                active = nonzero([*vectors, splat((1 - skip_idle).to(WORD))])
                chosen = true_lane_numbers(active)
                for target, first in ((units, unit), (offsets, unit * PITCH)):
                    target.store(count.value, chosen + first.to(WORD))
                count.value += count_true(active)
                groups = self.active_groups.load(unit)
                self.active_groups.store(unit, where(active, groups | bit, groups))
            self._counts[group] = count.value.to(WORD)

    def active_units(self, group: Value) -> Iterator[tuple[Value, Value]]:
        """Each unit that is active in a group, and its offset."""
        units, offsets = self._lists_of(group)
        for i in loop(self._counts[group].to(INDEX)):
            yield units[i].to(INDEX), offsets[i].to(INDEX)

    def _lists_of(self, group: Value) -> tuple[Pointer, Pointer]:
        units = self._lists + group * self._units * 2
        return units, units + self._units
