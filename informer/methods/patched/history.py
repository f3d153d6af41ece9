"""The linear path's first map: from a series' own past to its future, shared by all series.

It is a weighted mean of ridge regressions that differ in look-back and penalty. Most read
anomalies. The `raw` ones read values with their seasonal shape, for when that shape has changed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from informer.features import Shape
from informer.nn.ops import linear
from informer.nn.windows import Batch, Predict, Samples, Windows

DIVISORS = (4, 2, 1)  # a regression reads a quarter of the look-back, a half, or all of it
PENALTIES = (0.001, 0.03, 0.3, 1.5, 8.0)  # as shares of the inputs' mean sum of squares
MOST_WINDOWS, BATCH_SIZE = 30_000, 4096
# A rough first map shows which windows are hard to forecast, and those count less.
ROUGH_WINDOWS, ROUGH_PENALTY = MOST_WINDOWS // 8, 0.3
LEAST_MISS, MISS_PER_SIZE = 0.05, 0.25  # so that no window counts without limit
WILD_SIZE = 10  # in deviations; a window that moves more than this counts less again
MOST_SHARPNESS = 30  # at which 1% more validation error takes a quarter off a regression's share
LEAST_SHARE = 0.005


class Regression(NamedTuple):
    """One of those that are averaged, by its place in `OwnHistory.shares`."""

    raw: int  # 1 if it reads raw values
    divisor: int
    penalty: int


class Centred(NamedTuple):
    """Windows of one series each, less the mean of their past."""

    past: Tensor  # (windows, seq_len)
    future: Tensor  # (windows, pred_len)
    mask: Tensor  # which of the future counts


class OwnHistory(nn.Module):
    weight: Tensor  # (pred_len, seq_len): the mean of all regressions
    raw_weight: Tensor  # the part of it that comes from the raw ones
    shares: Tensor  # (2, divisors, penalties): each regression's share, chosen on validation rows

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("weight", torch.zeros(shape.pred_len, shape.seq_len))
        self.register_buffer("raw_weight", torch.zeros(shape.pred_len, shape.seq_len))
        self.register_buffer("shares", torch.zeros(2, len(DIVISORS), len(PENALTIES)))

    def predictor(self, windows: Windows) -> Predict:
        seq_len, pred_len = self.shape.seq_len, self.shape.pred_len
        reach = windows.tensor(windows.panel.scaler.reach)  # (groups, channels)
        group_of_row = windows.tensor(windows.panel.table.group_of_row)
        raw_share = self.raw_weight.sum(1)

        def predict(batch: Batch) -> Tensor:
            past = batch.take(windows.anomaly, -seq_len, 0)
            # After a shift of level, the steps before it are drawn near to the new one.
            latest = past[..., -1:]
            limit = 2 * reach[group_of_row[batch.origins, None], batch.columns, None]
            past = past.clamp(latest - limit, latest + limit)
            # The raw regressions read the seasonal shape too, and forecast it in place of ours.
            seasonal = batch.take(windows.seasonal, -seq_len, pred_len)
            forecast = linear(past, self.weight) + linear(seasonal[..., :seq_len], self.raw_weight)
            return forecast - raw_share * seasonal[..., seq_len:]

        return predict

    def set_to_mean(self, steps: int) -> None:
        """Forecasts the mean of the latest steps, and nothing else."""
        recent = self.weight[:, -steps:]
        recent.fill_(1 / recent.shape[1])

    def solve(self, train: Samples, validation: Samples | None) -> None:
        """Without `validation`, the shares stay as they are."""
        maps = {}
        for raw in (False, True):
            wanted = [each for each in self._regressions(raw) if validation or self.shares[each]]
            if not wanted:
                continue
            moments = self._robust_moments(train, raw)
            for each in wanted:
                length = self.shape.seq_len // DIVISORS[each.divisor]
                maps[each] = _ridge(moments, length, PENALTIES[each.penalty])
        if validation:
            self._choose_shares(maps, validation)
        self.weight.zero_()
        self.raw_weight.zero_()
        for regression, weight in maps.items():
            self.weight += self.shares[regression] * weight
            if regression.raw:
                self.raw_weight += self.shares[regression] * weight

    def _regressions(self, raw: bool) -> list[Regression]:
        """A raw one must read a whole season, to see its shape."""
        seq_len = self.shape.seq_len
        shortest = min(self.shape.season, seq_len) if raw else 1
        return [
            Regression(int(raw), divisor, penalty)
            for divisor in range(len(DIVISORS))
            if seq_len // DIVISORS[divisor] >= shortest
            for penalty in range(len(PENALTIES))
        ]

    def _choose_shares(self, maps: dict[Regression, Tensor], validation: Samples) -> None:
        """Those near the best are averaged, and with little evidence, more count as near."""
        held = [next(self._centred(validation, BATCH_SIZE, raw)) for raw in (False, True)]
        squares = []
        for regression, weight in maps.items():
            past, future, mask = held[regression.raw]
            squares.append(((future - linear(past, weight)) * mask).square().sum() + 1e-12)
        errors = torch.stack(squares)
        sharpness = min(MOST_SHARPNESS, 3 + validation.independent / 4)
        shares = (-sharpness * errors / errors.min()).softmax(0)
        shares = shares.where(shares > LEAST_SHARE, 0)
        self.shares.zero_()
        for regression, share in zip(maps, shares / shares.sum(), strict=True):
            self.shares[regression] = share

    def _centred(self, samples: Samples, most: int, raw: bool) -> Iterator[Centred]:
        seq_len, pred_len = self.shape.seq_len, self.shape.pred_len
        for batch in samples.batches(most, BATCH_SIZE):
            window = batch.take(samples.windows.anomaly, -seq_len, pred_len)[:, 0]
            if raw:
                window += batch.take(samples.windows.seasonal, -seq_len, pred_len)[:, 0]
            window -= window[:, :seq_len].mean(1, keepdim=True)
            past, future = window.split([seq_len, pred_len], 1)
            yield Centred(past.contiguous(), future, samples.mask(batch)[:, 0])

    def _robust_moments(self, samples: Samples, raw: bool) -> Tensor:
        no_map = torch.zeros_like(self.weight)
        rough_moments = self._moments(self._centred(samples, ROUGH_WINDOWS, raw), no_map)
        rough_map = _ridge(rough_moments, self.shape.seq_len, ROUGH_PENALTY)
        return self._moments(self._centred(samples, MOST_WINDOWS, raw), rough_map)

    def _moments(self, batches: Iterator[Centred], rough_map: Tensor) -> Tensor:
        """(seq_len, seq_len + pred_len): products of the past with the past and the future.

        Each window is divided by how far `rough_map` misses it, which brings least squares near
        to least absolute errors.
        """
        seq_len, pred_len = self.shape.seq_len, self.shape.pred_len
        total = rough_map.new_zeros(seq_len, seq_len + pred_len, dtype=torch.float64)
        for past, future, mask in batches:
            expected = linear(past, rough_map)
            future = future.where(mask, expected)  # so that a missing target pulls nowhere
            miss, size = _root_mean_square(future - expected), _root_mean_square(past)
            discount = (miss + LEAST_MISS + MISS_PER_SIZE * size) * (size / WILD_SIZE).clamp(min=1)
            whole = torch.cat([past, future], 1)
            total += linear((past / discount).T.contiguous(), whole.T.contiguous())
        return total


def _root_mean_square(windows: Tensor) -> Tensor:
    return windows.square().mean(1, keepdim=True).sqrt()


def _ridge(moments: Tensor, length: int, penalty: float) -> Tensor:
    """(pred_len, seq_len): the map from the last `length` steps, about their own mean."""
    seq_len = len(moments)
    # The moments are about the mean of the whole look-back. Move them to that of these steps.
    recent = moments[-length:, seq_len - length :]
    recent = recent - recent.mean(0)
    recent = recent - recent[:, :length].mean(1, keepdim=True)
    gram, cross = recent[:, :length], recent[:, length:]
    # Older steps are penalised more, which works as a soft limit on the look-back.
    age = torch.arange(length, 0, -1, device=moments.device) * 2 / length
    gram = gram + torch.diag(penalty * age * (gram.diagonal().mean() + 1e-6))
    weight = torch.linalg.solve(gram, cross).T
    # Weights that sum to one put the mean back.
    weight = weight + (1 - weight.sum(1, keepdim=True)) / length
    return F.pad(weight.float(), (seq_len - length, 0))
