"""Scaled rows on a device, and windows into them. A window is an index, never a copy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from informer import seasons
from informer.scaler import Scaler, channels, standardised
from informer.split import Part
from informer.table import Table, column_blocks, ranges


class Batch(NamedTuple):
    """Windows, each named by its first forecast row, and the channels to forecast in each."""

    origins: Tensor  # (windows,)
    columns: Tensor  # (windows, series)

    def take(self, rows: Tensor, start: int, stop: int) -> Tensor:
        """From `rows` (channels, rows), steps `start:stop` around each origin: (windows, series, time)."""
        return rows.unfold(1, stop - start, 1)[self.columns, self.origins[:, None] + start]

    def take_all(self, rows: Tensor, start: int, stop: int) -> Tensor:
        """As `take`, for every channel of `rows`."""
        return rows.unfold(1, stop - start, 1).transpose(0, 1)[self.origins + start]


@dataclass(frozen=True)
class Windows:
    """Tensors are (channels, rows): targets, then past inputs, then `n_known` known-future inputs."""

    table: Table
    scaler: Scaler
    n_known: int
    values: Tensor  # standardised; a gap holds the last value before it
    observed: Tensor
    seasonal: Tensor  # the scaler's seasonal shape
    anomaly: Tensor  # values less spikes and that shape; a gap holds the last anomaly before it

    @classmethod
    def of(cls, table: Table, scaler: Scaler, device: torch.device) -> Self:
        raw, n_known = channels(table, scaler.holidays)
        position = seasons.positions(table.schema.clock, table.times, scaler.cycles)
        scaled, tame, shape = np.empty((3, *raw.T.shape), np.float32)
        for i, rows in enumerate(table.spans(table.starts[1:])):
            for block in column_blocks(raw[rows]):
                part = standardised(raw[rows, block], scaler.mean[i, block], scaler.std[i, block])
                usual = seasons.seasonal(
                    scaler.shapes[i, :, block], position[:, rows], scaler.cycles
                )
                scaled[block, rows], shape[block, rows] = part.T, usual.T
                tame[block, rows] = seasons.despike(part, scaler.reach[i, block]).T
        values, seasonal = torch.from_numpy(scaled), torch.from_numpy(shape)
        observed, anomaly = ~values.isnan(), torch.from_numpy(tame).sub_(seasonal)
        for channel in (~observed).any(1).nonzero()[:, 0]:
            sources = observed[channel].clone()
            sources[table.starts[:-1]] = True  # nothing is carried from one group into the next
            latest = (sources * torch.arange(len(sources))).cummax(0).values
            values[channel] = values[channel, latest].nan_to_num()
            anomaly[channel] = anomaly[channel, latest].nan_to_num()
        tensors = (tensor.to(device) for tensor in (values, observed, seasonal, anomaly))
        return cls(table, scaler, n_known, *tensors)

    @property
    def n_targets(self) -> int:
        return len(self.table.schema.targets)

    @property
    def device(self) -> torch.device:
        return self.values.device

    def origins(self, part: Part, seq_len: int, pred_len: int) -> Tensor:
        """Every window whose targets lie in `part` and whose context lies in the same group."""
        firsts = np.maximum(part.starts, self.table.starts[:-1] + seq_len)
        return torch.from_numpy(ranges(firsts, part.ends - pred_len + 1)).to(self.device)

    def whole(self, origins: Tensor) -> Batch:
        """Every target of each window."""
        columns = torch.arange(self.n_targets, device=self.device)
        return Batch(origins, columns.expand(len(origins), -1))

    def trainable(self, part: Part, seq_len: int, pred_len: int) -> Tensor:
        """(targets, rows): origins with a target to learn from and no long filled gap behind them."""
        origins = self.origins(part, seq_len, pred_len)
        usable = torch.zeros_like(self.observed[: self.n_targets])
        usable[:, origins] = True
        gap = longest_gap(seq_len) + 1
        for channel in (~self.observed[: self.n_targets]).any(1).nonzero()[:, 0]:
            seen = _running_total(self.observed[channel])
            long_gaps = _running_total(seen[gap:] == seen[:-gap])  # counted by their first row
            clean = long_gaps[(origins - gap + 1).clamp(0)] <= long_gaps[origins - seq_len]
            usable[channel, origins] = clean & (seen[origins + pred_len] > seen[origins])
        return usable


def longest_gap(seq_len: int) -> int:
    """The most filled steps in a row that a training window's context may hold."""
    return max(3, seq_len // 8)


def _running_total(flags: Tensor) -> Tensor:
    return torch.nn.functional.pad(flags.cumsum(0), (1, 0))


def spread(indices: Tensor, most: int) -> Tensor:
    """At most `most` of `indices`, in order, and always the same ones.

    Steps of the golden ratio cover the range evenly and fall in with no season.
    """
    if len(indices) <= most:
        return indices
    places = (torch.arange(most, dtype=torch.float64) * 0.6180339887498949 % 1) * len(indices)
    return indices[places.long().unique().to(indices.device)]


class Samples:
    """The trainable windows of a part: one series at a time or, if `joint`, all together."""

    def __init__(
        self, windows: Windows, part: Part, seq_len: int, pred_len: int, joint: bool = False
    ) -> None:
        self.windows, self.pred_len, self.joint = windows, pred_len, joint
        self.usable = windows.trainable(part, seq_len, pred_len)
        self.indices = (self.usable.any(0) if joint else self.usable.flatten()).nonzero()[:, 0]

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def independent(self) -> float:
        """About how many could be had without two sharing a target."""
        return 1 + (len(self) - 1) / self.pred_len

    def batch(self, indices: Tensor) -> Batch:
        if self.joint:
            return self.windows.whole(indices)
        rows = self.usable.shape[1]
        return Batch(indices % rows, indices[:, None] // rows)

    def batches(self, most: int, size: int) -> list[Batch]:
        return [self.batch(chunk) for chunk in spread(self.indices, most).split(size)]

    def mask(self, batch: Batch) -> Tensor:
        """Which of the batch's target values count: (windows, series, pred_len)."""
        return batch.take(self.windows.observed, 0, self.pred_len) & batch.take(self.usable, 0, 1)

    def error(self, predict: Callable[[Batch], Tensor], batch: Batch) -> Tensor:
        """Forecast less actual, and zero where that does not count."""
        actual = batch.take(self.windows.values, 0, self.pred_len)
        return (predict(batch) - actual) * self.mask(batch)
