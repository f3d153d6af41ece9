"""Makes quantiles agree with a method's errors on the validation rows.

A method's own quantiles are stretched about their median, below and above it. A method that gives
only points gets them as

    quantile = forecast + volatility * width * offset

The volatility is how far the series has lately moved from season to season. The width is the usual
error of that series and lead time, in volatilities. The offset is that quantile of all errors, once
they are divided by both.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from informer.data import Flags, Rows, Values
from informer.evaluation.backtest import Backtest, Validation
from informer.features import Panel, Shape, lead_bands, windows

CALIBRATED_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)  # every method's validation forecasts have these
LEAST_STRETCH, MOST_STRETCH = 1 / 3, 4
# With this many windows, what they ask for counts for half: of all series, and of one series or
# one band of lead times.
WINDOWS_FOR_ALL, WINDOWS_FOR_A_PART = 15, 40
WINDOWS_FOR_OWN_WIDTH = 3  # likewise, for a series' width against that of all
N_OFFSETS = 1001  # evenly spaced quantiles of the errors, from the least to the greatest
LEAST_VOLATILITY = 0.01  # in deviations, so that a series which stands still can be divided by
SEASONS_REMEMBERED, LEAST_STEPS_REMEMBERED = 4, 12
WILD_ERROR = 1000  # in volatilities: a fill value, or a series that wakes from standing still
LARGEST_ERROR = 5  # times its series' mean error, so that one outage does not set the width
LEAST_WIDTH = 1e-6  # in deviations, so that the errors of a constant series can be divided
SERIES_AT_A_TIME = 512  # so that their windows stay in the processor's cache


@dataclass(frozen=True)
class Calibration:
    width: Values  # (targets, pred_len), never falling with the lead time
    offsets: Values  # (N_OFFSETS,), with the median at zero
    stretch: (
        Values  # (targets, pred_len, 2): of a method's own quantiles, below and above the median
    )

    @classmethod
    def fit(cls, validation: Validation, shape: Shape) -> Self:
        if validation.forecasts.quantiles is None:
            no_stretch = np.ones((shape.n_targets, shape.pred_len, 2))
            return cls(*_width_and_offsets(validation, shape), no_stretch)
        no_width = np.zeros((shape.n_targets, shape.pred_len), np.float32)
        return cls(no_width, np.zeros(N_OFFSETS, np.float32), _stretch(validation))

    def apply(self, raw: Backtest, shape: Shape) -> Backtest:
        """`raw.levels` must be empty, or hold 0.5."""
        levels = np.array(raw.levels)
        if not len(levels):
            return replace(raw, quantiles=np.empty((*raw.point.shape, 0)))
        if raw.quantiles is not None:
            return raw.stretched(self.stretch)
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
    _, n_series, pred_len = errors.shape
    pooled, bands = validation.pooled_evidence, lead_bands(pred_len)
    sides = []
    for gaps in (lower - median, upper - median):
        for_all = _best_log_stretch(errors, gaps)
        by_series = [_best_log_stretch(errors[:, i], gaps[:, i]) for i in range(n_series)]
        by_band = [
            _best_log_stretch(errors[..., bands == band], gaps[..., bands == band])
            for band in np.unique(bands)
        ]
        of_series = (np.array(by_series) - for_all) * trust(validation.evidence, WINDOWS_FOR_A_PART)
        of_leads = (np.array(by_band)[bands] - for_all) * trust(pooled, WINDOWS_FOR_A_PART)
        sides.append(for_all * trust(pooled, WINDOWS_FOR_ALL) + of_series[:, None] + of_leads)
    # A few weeks say more of the band's width than of its lean, so each side learns from the other.
    logs = np.stack(sides, -1)
    return np.asarray(np.exp((logs + logs.mean(-1, keepdims=True)) / 2))


def trust(windows: float, for_half: float) -> float:
    """The share of what so many windows show that is not put down to luck."""
    return windows / (windows + for_half)


def _best_log_stretch(errors: Values, gaps: Values) -> float:
    """`gaps` are from the median to a quantile that one error in ten should pass."""
    counted = ~np.isnan(errors) & (gaps != 0)
    if not counted.any():
        return 0.0
    ratios, weights = errors[counted] / gaps[counted], np.abs(gaps[counted])
    best = np.quantile(ratios, 0.9, weights=weights.astype(float), method="inverted_cdf")
    if best <= 0:  # as for rare sales, whose tail lies wholly beyond this quantile
        return 0.0
    return float(np.log(np.clip(best, LEAST_STRETCH, MOST_STRETCH)))


def _width_and_offsets(validation: Validation, shape: Shape) -> tuple[Values, Values]:
    """Errors count by their size, so a series that wakes from standing still does not decide."""
    forecasts = validation.forecasts
    points = forecasts.standardised()
    recent = volatility(forecasts.panel, forecasts.origins, shape)
    errors = points.actual - points.forecast
    counted = validation.counted[..., None] & (np.abs(errors) < WILD_ERROR * recent)
    if not counted.any():
        return np.ones(errors.shape[1:], np.float32), np.zeros(N_OFFSETS, np.float32)
    width = _never_falling(_usual_size(errors, recent, counted, validation.evidence))
    usual = (width * recent + LEAST_WIDTH)[counted]
    shares = np.linspace(0, 1, N_OFFSETS)
    offsets = np.quantile(errors[counted] / usual, shares, weights=usual, method="inverted_cdf")
    # A few windows, on which the model was also chosen, show less than the real spread.
    return width, (offsets - np.median(offsets)) * (1 + 1 / validation.pooled_evidence)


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


def _usual_size(errors: Values, recent: Values, counted: Flags, evidence: float) -> Values:
    """(series, pred_len): the sum of the errors' sizes over that of the volatilities.

    Both sums are drawn towards those of all series, which stand in where a series has none.
    """
    sizes, volatilities = np.where(counted, np.abs(errors), 0), recent * counted
    mean_size = sizes.sum((0, 2), keepdims=True) / counted.sum((0, 2), keepdims=True).clip(1)
    sizes = np.minimum(sizes, LARGEST_ERROR * mean_size)
    own = trust(evidence, WINDOWS_FOR_OWN_WIDTH)

    def drawn_together(values: Values) -> Values:
        sums = values.sum(0)
        return np.asarray(own * sums + (1 - own) * sums.mean(0) + 1e-6 * sums.mean())

    return drawn_together(sizes) / drawn_together(volatilities)


def _never_falling(sizes: Values) -> Values:
    """Halfway between the lowest rising curve above each row and the highest one below it."""
    above = np.maximum.accumulate(sizes, 1)
    below = np.minimum.accumulate(sizes[:, ::-1], 1)[:, ::-1]
    return np.asarray((above + below) / 2)
