"""A panel's arrays on a device, and batches of windows into them. A window is never a copy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from informer.data import Part
from informer.features import Panel, Shape, evenly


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


Predict = Callable[[Batch], Tensor]  # to (windows, series, pred_len), on the standardised scale


class Windows:
    """The arrays of a `Panel` as tensors, (channels, rows). On a CPU they share its memory."""

    def __init__(self, panel: Panel, device: torch.device | str) -> None:
        self.panel = panel
        self.device = torch.device(device)
        self.values = self.tensor(panel.values)
        self.observed = self.tensor(panel.observed)
        self.seasonal = self.tensor(panel.seasonal)
        self.dated = self.tensor(panel.dated)
        self.anomaly = self.tensor(panel.anomaly)

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def usual(self, batch: Batch, steps: int) -> Tensor:
        """What is added to an anomaly from each origin on, to make it a value."""
        return batch.take(self.seasonal, 0, steps) + batch.take(self.dated, 0, steps)

    def whole(self, origins: Tensor) -> Batch:
        """Every target of each window."""
        columns = torch.arange(self.panel.n_targets, device=self.device)
        return Batch(origins, columns.expand(len(origins), -1))


class Samples:
    """The trainable windows of a part: one series at a time or, if `joint`, all together."""

    def __init__(self, windows: Windows, part: Part, shape: Shape, joint: bool = False) -> None:
        self.windows, self.pred_len, self.joint = windows, shape.pred_len, joint
        usable = windows.panel.trainable(part, shape)  # (targets, rows)
        self.usable = windows.tensor(usable)
        self.indices = np.flatnonzero(usable.any(0) if joint else usable)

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
        return Batch(origins=indices % rows, columns=indices[:, None] // rows)

    def batches(self, most: int, size: int) -> list[Batch]:
        """An even spread of `most` samples, `size` at a time."""
        chosen = self.windows.tensor(evenly(self.indices, most))
        return [self.batch(chunk) for chunk in chosen.split(size)]

    def mask(self, batch: Batch) -> Tensor:
        """Which of the batch's target values count: (windows, series, pred_len)."""
        return batch.take(self.windows.observed, 0, self.pred_len) & batch.take(self.usable, 0, 1)

    def error(self, predict: Predict, batch: Batch) -> Tensor:
        """Forecast less actual, and zero where that does not count."""
        actual = batch.take(self.windows.values, 0, self.pred_len)
        return (predict(batch) - actual) * self.mask(batch)
