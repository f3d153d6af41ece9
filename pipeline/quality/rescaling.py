"""Finds values that have been multiplied or divided by ten or more: all of them, or the newest."""

import numpy as np
from numpy.typing import NDArray

from informer.data import Flags, Table, Values

# A factor of ten shows as more than this, even while the series drifts the other way.
RESCALED_FACTOR = 6
CERTAIN_FACTOR = 100  # for a column whose size says little, such as rain or degrees around zero
STEADY_SPREAD = 5  # between the small and the large values of a column whose size says much
BEYOND_RECORD = 2.5  # times the history's largest value
SHORTEST_WINDOW = 3  # of the rows that are compared; otherwise a day
RARE_SHARE = 0.001  # of the history, at either end of its range
PROPORTION_TOLERANCE = 1.5  # the factor by which one day's values differ from the last one's


def typical_sizes(table: Table) -> dict[str, float]:
    """Each column's median magnitude, without zeros."""
    sizes = map(_magnitudes, table.values.T)
    return {
        name: float(np.median(size)) if len(size) else 0.0
        for name, size in zip(table.schema.columns, sizes, strict=True)
    }


def rescaled_columns(table: Table, sizes_then: dict[str, float]) -> Flags:
    """The columns whose typical size is far from the one that the champion learned."""
    columns, n_targets = table.schema.columns, len(table.schema.targets)
    if not sizes_then:
        return np.zeros(len(columns), bool)
    now = typical_sizes(table)
    ratios = np.array(
        [(now[name] or np.nan) / (sizes_then.get(name) or np.nan) for name in columns]
    )
    grown, shrunk = ratios > RESCALED_FACTOR, ratios < 1 / RESCALED_FACTOR
    # In a window that slides through the seasons, one unsteady input can change that much.
    together = max(grown[:n_targets].mean(), shrunk[:n_targets].mean()) > 0.5
    rescaled = grown | shrunk
    for column in np.flatnonzero(rescaled):
        certain = not 1 / CERTAIN_FACTOR < ratios[column] < CERTAIN_FACTOR
        rescaled[column] = together or certain or _is_steady(table.values[:, column])
    return np.asarray(rescaled)


def rescaled_rows(values: Values, old: int, day: int) -> Flags:
    """(rows, columns): from a step in level, among the rows after the first `old`, to the last row."""
    flags = np.zeros(values.shape, bool)
    window = max(day, SHORTEST_WINDOW)
    least = 2 if day == 1 else 3  # one row alone is an outlier, which the forecast sets aside
    if old < 2 * window or old == len(values):
        return flags
    steps = np.abs(_steps_in_level(values[old - window :], window, least)[window:])
    for column in np.flatnonzero((steps > np.log(RESCALED_FACTOR)).any(0)):
        series, first = values[:, column], old + int(steps[:, column].argmax())
        if _is_rescaled(series, first, window):
            flags[first:, column] = np.isfinite(series[first:])
    return flags


def _is_rescaled(series: Values, first: int, window: int) -> bool:
    """Whether the rows from `first` on have left all that came before, and stay away.

    Prices collapse and winds drop, too, but then they do not repeat the day before in miniature.
    """
    history = _magnitudes(series[:first])
    newest = _magnitudes(series[max(first, len(series) - window) :])
    if not len(history) or not len(newest):
        return False
    if np.median(newest) > BEYOND_RECORD * history.max():
        # With few rows to a window, the weeks of an epidemic would pass for one step.
        sudden = abs(series[first]) > RESCALED_FACTOR * history[-1]
        return bool(sudden or window > SHORTEST_WINDOW)
    small, large = np.quantile(history, [RARE_SHARE, 1 - RARE_SHARE])
    if small <= np.median(newest) <= large:
        return False
    after = series[first : first + window]
    before = series[first - window :][: len(after)]
    both = np.isfinite(after * before) & (after * before != 0)
    ratios = np.log(np.abs(after[both] / before[both]))
    if len(ratios) < max(2, window / 4):
        return False
    typical = np.median(ratios)
    in_proportion = np.mean(np.abs(ratios - typical) < np.log(PROPORTION_TOLERANCE)) > 0.75
    lasts = abs(np.log(np.median(newest) / np.median(np.abs(before[both])))) > abs(typical) / 2
    far = abs(typical) > np.log(RESCALED_FACTOR)
    return bool(far and in_proportion and lasts and _is_steady(history))


def _steps_in_level(values: Values, window: int, least: int) -> NDArray[np.float64]:
    """At each row, the mean logarithm of the next `window` magnitudes less that of the last ones.

    Zeros and blanks do not count, and the step is 0 where either side has fewer than `least` values.
    """
    counted = np.isfinite(values) & (values != 0)
    logs = np.log(np.abs(values), where=counted, out=np.zeros(values.shape))
    sums, counts = (np.insert(each.cumsum(0), 0, 0, axis=0) for each in (logs, counted))
    rows = np.arange(len(values))

    def mean(starts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[np.float64]:
        count = counts[stops] - counts[starts]
        return np.where(count >= least, (sums[stops] - sums[starts]) / np.maximum(count, 1), np.nan)

    after = mean(rows, np.minimum(rows + window, len(values)))
    before = mean(np.maximum(rows - window, 0), rows)
    return np.nan_to_num(after - before)


def _magnitudes(column: Values) -> Values:
    return np.asarray(np.abs(column[np.isfinite(column) & (column != 0)]))


def _is_steady(column: Values) -> bool:
    small, large = np.quantile(_magnitudes(column), [0.1, 0.9])
    return bool(large < STEADY_SPREAD * small and np.nanmin(column) >= 0)
