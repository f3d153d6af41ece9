"""Where training, validation and held-out rows begin. All positions are rows of one `Table`."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from informer.clock import DAY
from informer.errors import InformerError
from informer.table import Rows, Table


class Part(NamedTuple):
    """The rows that a window's targets may cover, in each group. Its context may reach further back."""

    starts: Rows
    ends: Rows


def rows_needed(pred_len: int) -> int:
    """A horizon each to read, to learn from and to validate on, and a dozen windows of training."""
    return 3 * pred_len + 12


def require_rows(table: Table, pred_len: int) -> None:
    if table.lengths.max() < rows_needed(pred_len):
        raise InformerError(
            f"A horizon of {pred_len} needs at least {rows_needed(pred_len)} rows, and "
            f"{table.lengths.max()} were found; add history, or lower window.pred_len."
        )


@dataclass(frozen=True)
class Split:
    train: Part
    validation: Part
    held_out: Part  # the gate's rows on a night, the test rows in a benchmark

    @classmethod
    def at(cls, table: Table, train_end: Rows, validation_end: Rows, end: Rows) -> Self:
        return cls(
            Part(table.starts[:-1], train_end),
            Part(train_end, validation_end),
            Part(validation_end, end),
        )

    @classmethod
    def by_horizon(cls, table: Table, pred_len: int, *, gate: bool) -> Self:
        """For hourly data and a day ahead: 28 days to validate and then 14 for the gate.

        Short data gets smaller parts and, below eight horizons, no gate. Each group is cut back
        from its own end, and one that is too short to cut only trains.
        """
        require_rows(table, pred_len)
        rows, needed = table.lengths, rows_needed(pred_len)
        fortnight = max(table.schema.clock.steps(14 * DAY), 14 * min(pred_len, 24), 3 * pred_len)
        held = np.clip(rows // 8, pred_len, fortnight) * (gate & (rows >= needed + 5 * pred_len))
        validation = np.clip(rows // 5, pred_len, 2 * fortnight) * (rows >= needed)
        return cls.at(table, table.ends - held - validation, table.ends - held, table.ends)

    @classmethod
    def as_in_papers(cls, table: Table, pred_len: int, months: bool) -> Self:
        """70, 10 and 20% or, with `months`, ETT's 12, 4 and 4 months of 30 days."""
        rows = table.lengths
        cuts = [(0.7 * rows).astype(int), rows - (0.2 * rows).astype(int), rows]
        if months:
            cuts = [rows * 0 + table.schema.clock.steps(n * 30 * DAY) for n in (12, 16, 20)]
        if (cuts[2] - cuts[1]).max() < pred_len:
            raise InformerError(
                f"The test part has {(cuts[2] - cuts[1]).max()} rows, fewer than the horizon of "
                f"{pred_len}; add history, or lower window.pred_len."
            )
        cuts[0] = np.clip(cuts[1] - pred_len, 0, cuts[0])
        train_end, validation_end, end = (table.starts[:-1] + cut for cut in cuts)
        return cls.at(table, train_end, validation_end, end)

    @property
    def seen(self) -> Part:
        return Part(self.train.starts, self.validation.ends)
