"""What single days add to a series' usual shape: its holidays, and dates that stand out every year.

The weekly and yearly shapes pass over both. Methods forecast the series without them.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from informer.data import DAY, YEAR, Clock, Flags, Rows
from informer.features import seasons
from informer.features.seasons import Floats

DATES = 12 * 31
LEAST_YEARS = 3
DAYS_AROUND = 21  # a day is held against the median of these
# An effect counts beyond this many standard errors. Of 365 dates, some would pass a lower bar by luck.
LEAST_CERTAINTY, LEAST_HOLIDAY_CERTAINTY = 4, 1.5
LEAST_HOLIDAYS = 2
MOST_HOLIDAY_SPREAD = 3


def count_dates(clock: Clock, rows: int) -> int:
    """How many dates have an effect of their own. One stands for all, where none can be shown."""
    shown = not clock.numeric and clock.seconds <= DAY and rows >= LEAST_YEARS * clock.steps(YEAR)
    return DATES if shown else 1


def date_of(times: pd.DatetimeIndex) -> Rows:
    """By month and day, so that a leap year moves none."""
    return np.asarray((times.month - 1) * 31 + times.day - 1, np.int64)


class Days(NamedTuple):
    """When a series' rows are."""

    times: pd.DatetimeIndex
    position: Rows  # in the cycles; see `seasons.positions`
    cycles: tuple[int, int]
    steps_in_a_day: int

    def usual(self, shapes: Floats) -> Floats:
        return seasons.seasonal(shapes, self.position, self.cycles)


class SpecialDays(NamedTuple):
    """On the standardised scale. The last axis of each array is the series."""

    dates: Floats
    on_holidays: Floats  # for each phase of the short cycle
    holiday_spread: Floats

    @classmethod
    def none(cls, n_dates: int, n_phases: int, n_series: int) -> Self:
        dates = np.zeros((n_dates, n_series), np.float32)
        on_holidays = np.zeros((n_phases, n_series), np.float32)
        return cls(dates, on_holidays, holiday_spread=np.ones(n_series, np.float32))

    def learn(
        self, days: Days, values: Floats, holiday: Flags, shapes: Floats, reach: Floats
    ) -> None:
        """Fills its own arrays, and takes the special days out of the seasonal `shapes`, in place."""
        usual, has_dates = days.usual(shapes), len(self.dates) > 1
        if has_dates:
            self.dates[:] = _date_effects(_less_level(values - usual, days.times).mask(holiday))
            values = values - self.dates[date_of(days.times)]
        ordinary = seasons.despike(np.where(holiday, usual, values), reach)
        shapes[:] = seasons.profiles(ordinary, days.position, days.cycles)
        if not holiday.any():
            return
        departures = _less_level(values - days.usual(shapes), days.times)
        week, phases = shapes[: days.cycles[0]], days.position[0] % days.cycles[0]
        self.on_holidays[:] = _holiday_effects(
            departures, holiday, week, phases, days.steps_in_a_day
        )
        departures -= holiday * self.on_holidays[phases]
        self.holiday_spread[:] = _holiday_spread(departures, holiday)
        if has_dates:  # Christmas may be unlike the other holidays
            self.dates[:] += _date_effects(departures)


def _less_level(anomalies: Floats, times: pd.DatetimeIndex) -> pd.DataFrame:
    """(rows, columns), by their day: each anomaly less the level of the days around it."""
    rows = pd.DataFrame(anomalies, times.tz_localize(None).normalize())
    levels = rows.resample("D").mean().rolling(DAYS_AROUND, min_periods=1, center=True).median()
    return rows - levels.loc[rows.index].to_numpy()


def _holiday_effects(
    departures: pd.DataFrame, holiday: Flags, shape: Floats, phases: Rows, day: int
) -> Floats:
    """(phases, columns): what turns each phase of the weekly `shape` into a holiday.

    Holidays have one shape of `day` steps, on whatever weekday they fall. So the effect is large on
    a working day's noon, and small at night and at weekends.
    """
    (rows,) = np.nonzero(holiday.any(1))
    departures, phases = departures.iloc[rows].where(holiday[rows]), phases[rows]
    usual_holiday = (departures + shape[phases]).groupby(phases % day).median().reindex(range(day))
    effects = np.nan_to_num(usual_holiday.to_numpy()[np.arange(len(shape)) % day] - shape)
    n_holidays = departures.groupby(level=0).count().astype(bool).sum().to_numpy()
    variance = ((departures - effects[phases]) ** 2).mean().to_numpy()
    luck = LEAST_HOLIDAY_CERTAINTY**2 * variance / (n_holidays - 1).clip(1)
    share = (1 - luck / ((effects**2).mean(0) + 1e-12)).clip(0)
    return np.asarray(np.where(n_holidays >= LEAST_HOLIDAYS, share * effects, 0), np.float32)


def _holiday_spread(departures: pd.DataFrame, holiday: Flags) -> Floats:
    """(columns,): how many times further holidays stray from their shape than other days do."""
    sizes = departures.abs()
    ratio = sizes.where(holiday).mean() / sizes.mask(holiday).mean()
    return np.asarray(ratio.fillna(1).clip(1, MOST_HOLIDAY_SPREAD), np.float32)


def _date_effects(departures: pd.DataFrame) -> Floats:
    """(DATES, columns). What the years disagree on is zero."""
    daily = departures.groupby(level=0).mean()
    by_date = daily.groupby(date_of(pd.DatetimeIndex(daily.index)))
    mean, variance, n_years = by_date.mean(), by_date.var(), by_date.count()
    # A few years may agree by chance, so the variance is at least that of the dates around.
    variance = variance.clip(lower=variance.rolling(DAYS_AROUND, 1, center=True).mean())
    luck = LEAST_CERTAINTY**2 * variance / n_years
    effects = (mean * (1 - luck / mean**2).clip(lower=0)).where(n_years >= LEAST_YEARS)
    return np.asarray(effects.reindex(range(DATES)).fillna(0), np.float32)
