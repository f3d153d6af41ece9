"""Quantiles for a method that gives only points, from its errors on validation rows.

    quantile = forecast + volatility * width * offset

The volatility is how far the series has lately moved from season to season. The width is the usual
error of that series and lead time, in volatilities. The offset is that quantile of all errors, once
they are divided by both.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from informer.data import Flags, Rows, Values
from informer.evaluation.backtest import Backtest
from informer.features import Panel, Shape, windows

N_OFFSETS = 1001  # evenly spaced quantiles of the errors, from the least to the greatest
LEAST_VOLATILITY = 0.01  # in deviations, so that a series which stands still can be divided by
SEASONS_REMEMBERED, LEAST_STEPS_REMEMBERED = 4, 12
WILD_ERROR = 1000  # in volatilities: a fill value, or a series that wakes from standing still
LARGEST_ERROR = 5  # times its series' mean error, so that one outage does not set the width
LEAST_WIDTH = 1e-4  # a constant series says nothing of the errors' distribution
SERIES_AT_A_TIME = 512  # so that their windows stay in the processor's cache


@dataclass(frozen=True)
class Calibration:
    width: Values  # (targets, pred_len), never falling with the lead time
    offsets: Values  # (N_OFFSETS,), with the median at zero

    @classmethod
    def fit(cls, validation: Backtest, counted: Flags, n_windows: int, shape: Shape) -> Self:
        """`counted` is (origins, series). The forecasts are a sample of `n_windows` windows."""
        points = validation.standardised()
        recent = volatility(validation.panel, validation.origins, shape)
        errors = (points.actual - points.forecast) / recent
        errors = np.where(counted[..., None] & (np.abs(errors) < WILD_ERROR), errors, np.nan)
        width = _never_falling(_usual_size(errors))
        moving = np.where(width > LEAST_WIDTH, width, np.nan)
        scaled = (errors / moving).ravel()
        scaled = np.sort(scaled[~np.isnan(scaled)])
        if not len(scaled):
            return cls(width, np.zeros(N_OFFSETS, np.float32))
        offsets = scaled[np.linspace(0, len(scaled) - 1, N_OFFSETS).astype(int)]
        # A few windows, on which the model was also chosen, show less than the real spread.
        independent = (1 + (n_windows - 1) / shape.pred_len) * shape.n_targets**0.5
        return cls(width, (offsets - np.median(offsets)) * (1 + 1 / independent))

    def quantiles(self, result: Backtest, levels: Sequence[float], shape: Shape) -> Values:
        """(origins, series, pred_len, levels), in the data's units."""
        if not levels:
            return np.empty((*result.point.shape, 0))
        _, std = result.panel.moments(result.origins)
        usual_error = self.width * (volatility(result.panel, result.origins, shape) * std)
        offsets = self.offsets[[round(level * (N_OFFSETS - 1)) for level in levels]]
        by_level = np.stack([result.point + offset * usual_error for offset in offsets])
        return np.moveaxis(by_level, 0, -1)


def volatility(panel: Panel, origins: Rows, shape: Shape) -> Values:
    """(origins, series, 1), in deviations. Half of the weight is on the latest steps."""
    if shape.seq_len < 2:
        return np.ones((len(origins), shape.n_targets, 1), np.float32)
    lag = shape.season if 2 * shape.season <= shape.seq_len else 1
    memory = max(SEASONS_REMEMBERED * lag, shape.pred_len, LEAST_STEPS_REMEMBERED)
    fading = np.exp(np.arange(lag - shape.seq_len, 0) / memory)
    weights = ((fading / fading.sum() + 1 / len(fading)) / 2).astype(np.float32)
    found = []
    size = max(1, SERIES_AT_A_TIME // shape.n_targets)
    for first in range(0, len(origins), size):
        chunk = origins[first : first + size]
        past = windows(panel.values[: shape.n_targets], chunk, -shape.seq_len, 0)
        moves = np.abs(past[..., lag:] - past[..., :-lag])
        found.append(np.einsum("ost,t->os", moves, weights))
    return np.asarray(np.concatenate(found)[..., None] + LEAST_VOLATILITY)


def _usual_size(errors: Values) -> Values:
    """(series, pred_len). Where there are no errors, those of the series stand in, or else all."""
    with warnings.catch_warnings(action="ignore"):  # a mean of nothing is NaN, as it should be
        sizes = np.abs(errors)
        sizes = np.minimum(sizes, LARGEST_ERROR * np.nanmean(sizes, (0, 2), keepdims=True))
        usual = np.nanmean(sizes, 0)
        usual = np.where(np.isnan(usual), np.nanmean(usual, 1, keepdims=True), usual)
        return np.where(np.isnan(usual), np.nanmean(usual), usual)


def _never_falling(sizes: Values) -> Values:
    """Halfway between the lowest rising curve above each row and the highest one below it."""
    above = np.maximum.accumulate(sizes, 1)
    below = np.minimum.accumulate(sizes[:, ::-1], 1)[:, ::-1]
    return np.asarray((above + below) / 2)
