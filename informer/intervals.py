"""Quantiles: the forecast, plus a typical error, times the shape of held-out errors.

The typical error depends on the lead time, on the series, and on how restless the window was.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from informer.method import Predict, Shape
from informer.split import Part
from informer.windows import Batch, Samples, Windows

LEVELS = 1001  # of the stored error distribution
MOST_WINDOWS = 20_000


class Intervals(nn.Module):
    width: Tensor  # (targets, pred_len), never falling with the lead time
    errors: Tensor  # evenly spaced quantiles of the scaled errors, with the median at zero

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("width", torch.zeros(shape.n_targets, shape.pred_len))
        self.register_buffer("errors", torch.zeros(LEVELS))

    def restlessness(self, windows: Windows, batch: Batch) -> Tensor:
        """(windows, series, 1): how far the series moved from season to season, lately above all."""
        seq_len = self.shape.seq_len
        past = batch.take(windows.values, -seq_len, 0)
        if seq_len < 2:
            return torch.ones_like(past)
        lag = self.shape.season if 2 * self.shape.season <= seq_len else 1
        moves = (past[..., lag:] - past[..., :-lag]).abs()
        memory = max(4 * lag, self.shape.pred_len, 12)
        weights = (torch.arange(seq_len - lag, device=past.device) / memory).softmax(0)
        return (moves @ weights + moves.mean(-1))[..., None] / 2 + 0.01

    @torch.no_grad()
    def fit(self, predict: Predict, windows: Windows, part: Part) -> None:
        shape = self.shape
        samples = Samples(windows, part, shape.seq_len, shape.pred_len, joint=True)
        most = max(48, min(MOST_WINDOWS, 4_000_000 // shape.pred_len) // shape.n_targets)
        chunks = []
        for batch in samples.batches(most, max(1, min(64, 1024 // shape.n_targets))):
            error = batch.take(windows.values, 0, shape.pred_len) - predict(batch)
            scaled = error / self.restlessness(windows, batch)
            # A series that wakes from standing still, or a fill value, says nothing of usual errors.
            chunks.append(scaled.where(samples.mask(batch) & (scaled.abs() < 1000), torch.nan))
        errors = torch.cat(chunks)
        # One outage must not set the width, so sizes are capped well above what is usual.
        sizes = errors.abs()
        sizes = sizes.minimum(5 * sizes.nanmean((0, 2), keepdim=True)).nanmean(0)
        sizes = sizes.where(sizes.isfinite(), sizes.nanmean(1, keepdim=True))
        sizes = sizes.nan_to_num(float(sizes.nanmean()))
        self.width.copy_(_rising(sizes))
        moving = self.width.expand_as(errors) > 1e-4  # a constant series says nothing of the shape
        scaled = (errors / self.width)[moving & ~errors.isnan()].sort().values
        if len(scaled):
            self.errors.copy_(scaled[torch.linspace(0, len(scaled) - 1, LEVELS).long()])
            self.errors -= self.errors[LEVELS // 2].clone()
            # A few windows, on which the model was also chosen, show less than the real spread.
            self.errors *= 1 + 1 / (samples.independent * shape.n_targets**0.5)

    def around(
        self, forecast: Tensor, windows: Windows, batch: Batch, quantiles: Sequence[float]
    ) -> Tensor:
        """(windows, series, pred_len, quantiles)."""
        typical = self.width[batch.columns] * self.restlessness(windows, batch)
        offsets = self.errors[[round(level * (LEVELS - 1)) for level in quantiles]]
        return forecast[..., None] + typical[..., None] * offsets


def _rising(sizes: Tensor) -> Tensor:
    """Halfway between the lowest rising curve above each row and the highest one below it."""
    return (sizes.cummax(1).values + sizes.flip(1).cummin(1).values.flip(1)) / 2
