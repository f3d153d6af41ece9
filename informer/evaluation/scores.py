"""The scorer. Every error that the project reports is defined here.

A score is a ratio of two sums. `terms` gives what each point adds to those sums, the caller adds
them up in any grouping and over any number of batches, and `scores` divides.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from informer.data import Values

NEAR_ZERO = 1e-3  # in deviations: an actual below this has no percentage error
BAND_SLACK = 1e-5  # in deviations: a value on the band's edge is inside it, rounding or no
RATIOS = {
    "mae": ("absolute", "points"),
    "mse": ("squared", "points"),
    "bias": ("error", "points"),
    "mape": ("relative", "nonzero_points"),
    "mspe": ("relative_squared", "nonzero_points"),
    "wape": ("absolute", "size"),
    "mase": ("scaled", "scaled_points"),
    "pinball": ("pinball", "quantile_points"),
    "coverage": ("inside", "band_points"),
}


class Points(NamedTuple):
    """Forecasts beside their actuals, in arrays of any one shape. A NaN actual does not count."""

    actual: Values
    forecast: Values
    quantiles: Values | None = None  # with one more axis, for the levels
    levels: Sequence[float] = ()
    deviation: Values | float = 1.0  # of each point's series
    naive_error: Values | None = None  # its mean change over a season, which MASE divides by


def terms(points: Points) -> dict[str, NDArray[Any]]:
    known = ~np.isnan(points.actual)
    error = np.where(known, points.forecast - points.actual, 0)
    absolute = np.abs(error)
    size = np.where(known, np.abs(points.actual), 0)
    nonzero = size > NEAR_ZERO * points.deviation
    relative = absolute / np.where(nonzero, size, np.inf)
    found = {
        "points": known,
        "error": error,
        "absolute": absolute,
        "squared": error * error,
        "size": size,
        "nonzero_points": nonzero,
        "relative": relative,
        "relative_squared": relative * relative,
    }
    if points.naive_error is not None:
        moves = points.naive_error > 0  # a series that has always repeated itself has no scale
        found["scaled"] = absolute / np.where(moves, points.naive_error, np.inf)
        found["scaled_points"] = known & moves
    if points.quantiles is not None and points.levels:
        found |= _quantile_terms(points, points.quantiles)
    return found


def _quantile_terms(points: Points, quantiles: Values) -> dict[str, NDArray[Any]]:
    """A quantile may be NaN, where forecasts with other levels are scored together."""
    misses = [points.actual - quantile for quantile in np.moveaxis(quantiles, -1, 0)]
    pinball = np.zeros_like(misses[0])
    given = np.zeros(pinball.shape, np.int16)
    for level, miss in zip(points.levels, misses, strict=True):
        pinball += np.fmax(np.maximum(level * miss, (level - 1) * miss), 0)  # NaN adds nothing
        given += ~np.isnan(miss)
    slack = BAND_SLACK * points.deviation
    above_lowest = reduce(np.fmax, misses) >= -slack
    below_highest = reduce(np.fmin, misses) <= slack
    has_band = given > 1
    return {
        "pinball": pinball,
        "quantile_points": given,
        "inside": has_band & above_lowest & below_highest,
        "band_points": has_band,
    }


def scores(sums: Mapping[Any, Any]) -> dict[str, Any]:
    """From sums of `terms`, as numbers or as arrays. A score with nothing to count is NaN."""
    found = {
        name: sums[above] / np.where(sums[below] > 0, sums[below], np.nan)
        for name, (above, below) in RATIOS.items()
        if above in sums
    }
    return found | {"rmse": found["mse"] ** 0.5}
