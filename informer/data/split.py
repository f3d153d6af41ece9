"""Where training, validation and held-out rows begin.

The parts are cut at the same dates for every series. Otherwise a model that is shared by all would
learn, from one series, what the days on which another is tested were like.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from informer.data.clock import DAY
from informer.data.table import Rows, Table
from informer.errors import InformerError

LEAST_ROWS_BEFORE = 13  # one to read, and a dozen windows to train on
GATE_DAYS = 14
HORIZONS_FOR_A_GATE = 5  # a gate is cut only from data that has this many horizons to spare


class Part(NamedTuple):
    """The rows that a window's targets may cover, in each group. Its context may reach further back."""

    starts: Rows
    ends: Rows

    @property
    def lengths(self) -> Rows:
        return self.ends - self.starts


def rows_needed(pred_len: int) -> int:
    """A horizon each to learn from and to validate on, and before them another, or 13 rows."""
    return 2 * pred_len + max(pred_len, LEAST_ROWS_BEFORE)


def require_rows(table: Table, pred_len: int) -> None:
    if table.lengths.max() < rows_needed(pred_len):
        raise InformerError(
            f"A horizon of {pred_len} needs at least {rows_needed(pred_len)} rows, and "
            f"{table.lengths.max()} were found; add history, or lower window.pred_len."
        )


@dataclass(frozen=True)
class Split:
    """All positions are rows of one `Table`."""

    train: Part
    validation: Part
    held_out: Part  # the gate's rows on a night, the test rows in a benchmark

    @classmethod
    def by_horizon(cls, table: Table, pred_len: int, *, gate: bool) -> Self:
        """For hourly data and a day ahead: 28 days to validate and then 14 for the gate.

        Short data gets smaller parts and, below eight horizons, no gate.
        """
        anchor = _anchor(table, pred_len)
        rows, longest_gate = int(table.lengths[anchor]), _longest_gate(table, pred_len)
        held_out = 0
        if gate and rows >= rows_needed(pred_len) + HORIZONS_FOR_A_GATE * pred_len:
            held_out = min(max(rows // 8, pred_len), longest_gate)
        validation = min(max(rows // 5, pred_len), 2 * longest_gate)
        cuts = [rows - held_out - validation, rows - held_out, rows]
        return cls._by_date(table, anchor, cuts)

    @classmethod
    def as_in_papers(cls, table: Table, pred_len: int, months: bool) -> Self:
        """70, 10 and 20% or, with `months`, ETT's 12, 4 and 4 months of 30 days."""
        anchor = _anchor(table, pred_len)
        rows = int(table.lengths[anchor])
        train_end, validation_end, end = int(0.7 * rows), rows - int(0.2 * rows), rows
        if months:
            month = table.schema.clock.steps(30 * DAY)
            train_end, validation_end, end = 12 * month, 16 * month, 20 * month
        if end - validation_end < pred_len:
            raise InformerError(
                f"The test part has {end - validation_end} rows, fewer than the horizon of "
                f"{pred_len}; add history, or lower window.pred_len."
            )
        train_end = min(train_end, validation_end - pred_len)
        return cls._by_date(table, anchor, [train_end, validation_end, end])

    @classmethod
    def _by_date(cls, table: Table, anchor: int, cuts: list[int]) -> Self:
        """`cuts` are where the three parts end, counted in rows of the group `anchor`."""

        def rows_at(cut: int) -> Rows:
            if cut >= table.lengths[anchor]:
                return table.ends
            return table.rows_at(table.times[[table.starts[anchor] + cut]])[:, 0]

        starts = table.starts[:-1]
        train_end, validation_end, end = map(rows_at, cuts)
        # A series that began so late that it has fewer training rows than validation rows would
        # be scaled by too little. The fit leaves it out, and it is forecast as a new series is.
        young = train_end - starts < validation_end - train_end
        young[anchor] = False
        train = Part(starts, np.where(young, starts, train_end))
        validation = Part(train.ends, np.where(young, starts, validation_end))
        return cls(train, validation, Part(validation_end, end))

    @property
    def seen(self) -> Part:
        """The rows that a model learns from, in the end."""
        return Part(self.train.starts, self.validation.ends)

    def without_held_out(self, table: Table) -> tuple[Table, Self]:
        """The table that a fit may see, and this split in the rows of that table."""
        seen = table.cut(*self.seen)
        train_ends = seen.starts[:-1] + self.train.lengths[self.seen.lengths > 0]
        ends = seen.starts[1:]
        parts = Part(seen.starts[:-1], train_ends), Part(train_ends, ends), Part(ends, ends)
        return seen, type(self)(*parts)


def _longest_gate(table: Table, pred_len: int) -> int:
    """In steps: 14 days, or 14 windows of up to 24 steps, or 3 horizons, whichever is most."""
    days = table.schema.clock.steps(GATE_DAYS * DAY)
    return max(days, GATE_DAYS * min(pred_len, 24), 3 * pred_len)


def _anchor(table: Table, pred_len: int) -> int:
    """The group whose rows set the dates: the longest of those that are still running."""
    require_rows(table, pred_len)
    (long_enough,) = np.nonzero(table.lengths >= rows_needed(pred_len))
    last = table.times[table.ends[long_enough] - 1]
    steps_behind = (last.max() - last).total_seconds() / table.schema.clock.seconds
    running = long_enough[steps_behind <= _longest_gate(table, pred_len)]
    return int(max(running, key=lambda group: table.lengths[group]))
