"""Makes quantiles agree with a method's errors on the validation rows.

A method's own quantiles are stretched about their median, below and above it. A method that gives
only points gets them as

    quantile = forecast + volatility * width * offset

The volatility is how far the series has lately moved from season to season. The width is the usual
error of that series and lead time, in volatilities. The offset is that quantile of all errors, once
they are divided by both.
"""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from informer.data import Rows, Values
from informer.evaluation.backtest import Backtest, Validation
from informer.features import Panel, Shape, windows

CALIBRATED_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)  # every method's validation forecasts have these
LEAST_STRETCH, MOST_STRETCH = 1 / 3, 4
# With this many windows, half of the stretch that they ask for is used: for all series, and for one.
WINDOWS_FOR_ALL, WINDOWS_FOR_ONE = 15, 40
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
    stretch: Values  # (2, targets): of a method's own quantiles, below and above the median

    @classmethod
    def fit(cls, validation: Validation, shape: Shape) -> Self:
        if validation.forecasts.quantiles is None:
            return cls(
                *_width_and_offsets(validation, shape), stretch=np.ones((2, shape.n_targets))
            )
        no_width = np.zeros((shape.n_targets, shape.pred_len), np.float32)
        return cls(no_width, np.zeros(N_OFFSETS, np.float32), _stretch(validation))

    def apply(self, raw: Backtest, shape: Shape) -> Backtest:
        """`raw.levels` must be empty, or hold 0.5."""
        levels = np.array(raw.levels)
        if not len(levels):
            return replace(raw, quantiles=np.empty((*raw.point.shape, 0)))
        if raw.quantiles is not None:
            median = raw.quantiles[..., levels == 0.5]
            stretch = self.stretch[(levels > 0.5).astype(int)].T[:, None]  # (series, 1, levels)
            return replace(raw, quantiles=median + stretch * (raw.quantiles - median))
        _, std = raw.panel.moments(raw.origins)
        usual_error = self.width * (volatility(raw.panel, raw.origins, shape) * std)
        offsets = self.offsets[[round(level * (N_OFFSETS - 1)) for level in levels]]
        by_level = np.stack([raw.point + offset * usual_error for offset in offsets])
        return replace(raw, quantiles=np.moveaxis(by_level, 0, -1))

    def save(self, path: Path) -> None:
        save_file({name: np.ascontiguousarray(array) for name, array in vars(self).items()}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))


def _stretch(validation: Validation) -> Values:
    """What gives the 10% and 90% quantiles their least pinball loss, drawn towards no stretch."""
    points = validation.forecasts.with_levels([0.1, 0.5, 0.9]).standardised()
    assert points.quantiles is not None
    lower, median, upper = np.moveaxis(points.quantiles, -1, 0)
    errors = np.where(validation.counted[..., None], points.actual - median, np.nan)
    n_series, windows = errors.shape[1], validation.evidence
    pooled_windows = windows * n_series**0.5  # the series' errors are partly the same
    sides = []
    for gaps in (lower - median, upper - median):
        for_all = _best_log_stretch(errors, gaps)
        for_each = np.array([_best_log_stretch(errors[:, i], gaps[:, i]) for i in range(n_series)])
        shared = for_all * pooled_windows / (pooled_windows + WINDOWS_FOR_ALL)
        sides.append(shared + (for_each - for_all) * windows / (windows + WINDOWS_FOR_ONE))
    # A few weeks say more of the band's width than of its lean, so each side learns from the other.
    return np.asarray(np.exp((np.array(sides) + np.mean(sides, 0)) / 2))


def _best_log_stretch(errors: Values, gaps: Values) -> float:
    """`gaps` are from the median to a quantile that one error in ten should pass."""
    counted = ~np.isnan(errors) & (gaps != 0)
    if not counted.any():
        return 0.0
    ratios, weights = errors[counted] / gaps[counted], np.abs(gaps[counted])
    best = np.quantile(ratios, 0.9, weights=weights.astype(float), method="inverted_cdf")
    return float(np.log(np.clip(best, LEAST_STRETCH, MOST_STRETCH)))


def _width_and_offsets(validation: Validation, shape: Shape) -> tuple[Values, Values]:
    forecasts, counted = validation.forecasts, validation.counted
    points = forecasts.standardised()
    recent = volatility(forecasts.panel, forecasts.origins, shape)
    errors = (points.actual - points.forecast) / recent
    errors = np.where(counted[..., None] & (np.abs(errors) < WILD_ERROR), errors, np.nan)
    width = _never_falling(_usual_size(errors))
    moving = np.where(width > LEAST_WIDTH, width, np.nan)
    scaled = (errors / moving).ravel()
    scaled = np.sort(scaled[~np.isnan(scaled)])
    if not len(scaled):
        return width, np.zeros(N_OFFSETS, np.float32)
    offsets = scaled[np.linspace(0, len(scaled) - 1, N_OFFSETS).astype(int)]
    # A few windows, on which the model was also chosen, show less than the real spread.
    independent = validation.evidence * shape.n_targets**0.5
    return width, (offsets - np.median(offsets)) * (1 + 1 / independent)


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
