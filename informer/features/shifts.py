"""Finds a series whose level has shifted in the last days, as when a plant doubles or shuts.

A model has not learned the new level, and would take weeks to. So the rows since the shift are
turned back into the old regime, the model forecasts that, and its forecast is turned into the new:

    old = usual + noise
    new = gain * usual + offset + spread * noise
"""

from typing import NamedTuple

import numpy as np

from informer.data import Flags, Rows, Values

LEAST_NEW_DAYS, LEAST_OLD_DAYS = 2, 7
LEAST_STEPS_IN_A_DAY = 4  # fewer cannot show what became of the day's shape
GAP = 1.0  # between the old days' levels and the new ones, in widths of the old ones' range
LARGEST_MISFIT = 0.25  # of the shift; a run of price spikes is more ragged than that
LEAST_SPREAD = 1e-6


class Shift(NamedTuple):
    steps: int  # since it happened, in whole days
    old_level: float  # above the seasonal shape
    gain: float
    offset: float
    spread: float

    def undo(self, values: Values, seasonal: Values) -> Values:
        usual = seasonal + self.old_level
        noise: Values = (values - self.gain * usual - self.offset) / self.spread
        return usual + noise

    def redo(self, values: Values, seasonal: Values) -> Values:
        usual = seasonal + self.old_level
        return self.gain * usual + self.offset + self.spread * (values - usual)


def days_since_shift(daily: Values) -> Rows:
    """For each series of daily levels, (series, days), how many of the last lie apart from the rest.

    The day before those is passed over, since the shift may fall within it. Zero is no shift.
    """
    n_days, found = daily.shape[1], np.zeros(len(daily), np.int64)
    for n_new in range(LEAST_NEW_DAYS, n_days - LEAST_OLD_DAYS):
        found[_apart(daily[:, : -n_new - 1], daily[:, -n_new:])] = n_new
    return found


def _apart(old: Values, new: Values) -> Flags:
    low, high = old.min(1), old.max(1)
    gap = GAP * (high - low) + LEAST_SPREAD
    return np.asarray((new.min(1) > high + gap) | (new.max(1) < low - gap))


def measure_shift(values: Values, seasonal: Values, n_days: int, day: int) -> Shift | None:
    """Of one series' look-back. The first of the days that lie apart may be partly of the old level."""
    choices = sorted({n_days, max(n_days - 1, LEAST_NEW_DAYS)}, reverse=True)
    shifts = (_measure(values, seasonal, days * day, (n_days + 1) * day) for days in choices)
    return min(filter(None, shifts), key=lambda shift: shift.spread, default=None)


def _measure(values: Values, seasonal: Values, steps: int, since_old: int) -> Shift | None:
    """If the last `steps` are the old shape at another size and level."""
    old_noise = (values - seasonal)[:-since_old]
    old_level = float(old_noise.mean())
    new, usual = values[-steps:], seasonal[-steps:] + old_level
    gain = 1.0
    if usual.std() > old_noise.std():  # otherwise there is no shape to measure it by
        gain = max(0.0, float(np.cov(new, usual)[0, 1] / usual.var(ddof=1)))
    offset = float((new - gain * usual).mean())
    misfit = float((new - gain * usual - offset).std())
    if misfit > LARGEST_MISFIT * abs((new - usual).mean()):
        return None
    spread = max(misfit / max(float(old_noise.std()), LEAST_SPREAD), min(gain, 1), LEAST_SPREAD)
    return Shift(steps, old_level, gain, offset, spread)
