"""What the trees know of each point that they forecast.

They forecast a point's departure from its `base`, the mean of the same phase in the latest seasons,
in units of `scale`, the series' usual change over a season. So one model serves all series, and goes on
working at a level that it has never seen.

Arrays are (windows, leads) or, for what all leads of a window share, (windows, 1).
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from informer.data import DAY, WEEK, Flags, Part, Rows, Values
from informer.features import Identities, Panel, Shape

SEASONS_IN_BASE, WEEKS_IN_MEAN = 7, 4
# The base moves to the level of the last season. One day's level is partly its weekday and its
# weather, so it is followed halfway, and not at all where inputs can explain it.
LONGEST_SHORT_SEASON, DAILY_SHIFT_FOLLOWED = 12, 0.5
LEAST_SCALE = 0.01  # in deviations: a series that has long stood still may wake
NEAR_ZERO = 5  # in scales; further off, the distance to zero would only name a level
LONGEST_YEAR = 36_000  # in steps: a year of quarter hours
MOST_OTHER_COLUMNS = 24  # a wider table's series are each read alone
HOLIDAY_SHIFTS = (-2, -1, 1, 2)  # days from the point, on which a holiday may still matter


class FeatureSet(NamedTuple):
    """What the training rows decide about the features."""

    identities: Identities
    year: int  # steps in 52 weeks, so that the weekdays agree; or 0, where no year is looked back
    wall_clock: bool  # whether the day's shape keeps to local time when the clocks change

    @classmethod
    def of(cls, panel: Panel, shape: Shape, train: Part) -> Self:
        clock = shape.clock
        year = 0 if clock.numeric or clock.seconds > WEEK else 52 * clock.steps(WEEK)
        # With under two years, a date would only name single days.
        yearly = year <= LONGEST_YEAR and train.lengths.max() >= 2 * year
        return cls(
            Identities.of(panel), year if yearly else 0, _keeps_local_time(panel, shape, train)
        )


def _keeps_local_time(panel: Panel, shape: Shape, train: Part) -> bool:
    """People do, and the sun does not. The days after the clocks changed show which it is."""
    if shape.season < shape.clock.steps(DAY):
        return False
    rows = panel.origins(train, shape._replace(seq_len=2 * shape.season, pred_len=1))
    moved = panel.clock_offsets[rows] - panel.clock_offsets[rows - shape.season]
    rows, moved, targets = rows[moved != 0], moved[moved != 0], panel.values[: shape.n_targets]
    by_the_wall, by_the_sun = (
        np.abs(targets[:, rows] - targets[:, rows - shape.season + steps]).sum()
        for steps in (moved, 0)
    )
    return bool(by_the_wall <= by_the_sun)


class Features:
    """Of the windows that start at `origins`, each of one target `column`, at the given `leads`."""

    def __init__(
        self,
        panel: Panel,
        shape: Shape,
        feature_set: FeatureSet,
        origins: Rows,
        columns: Rows,
        leads: Rows,
    ) -> None:
        self.panel, self.shape, self.feature_set = panel, shape, feature_set
        self.origins, self.columns, self.leads = origins[:, None], columns[:, None], leads
        self.rows = self.origins + leads
        # A year of weeks is looked back on, but a week is more like the last one than last year's.
        weekly = not shape.clock.numeric and DAY < shape.clock.seconds <= WEEK
        self.season = 1 if weekly else min(shape.season, shape.seq_len)
        self.past = self._cut(panel.undated, columns, shape.seq_len, 0)
        self.seasons = self._same_phase(self.past, self.season, SEASONS_IN_BASE)
        self.level = self._latest(len(self.seasons) * self.season).mean(1, keepdims=True)
        shift = self._latest(self.season).mean(1, keepdims=True) - self.level
        followed = 0 if self.driven else DAILY_SHIFT_FOLLOWED
        if self.season <= LONGEST_SHORT_SEASON:
            followed = 1
        self.base = self.seasons.mean(0) + followed * shift

    @property
    def driven(self) -> bool:
        """Whether known-future inputs, beside the holidays, may set the level: as wind does a turbine's."""
        return bool(self.panel.table.schema.future)

    def _cut(self, array: Values, channels: Rows | int, before: int, after: int) -> Values:
        """(windows, before + after) around each origin."""
        every = sliding_window_view(array, before + after, axis=1)
        return np.asarray(every[channels, self.origins[:, 0] - before])

    def _same_phase(self, past: Values, period: int, most: int) -> Values:
        """(periods, windows, leads): the latest values a whole number of periods before each point."""
        phase, offsets = self.leads % period, self.panel.clock_offsets
        periods = np.arange(1, min(most, past.shape[1] // period) + 1)[:, None, None]
        places = phase - periods * period  # counted from the origin
        if self.feature_set.wall_clock and offsets.any():
            places = places + offsets[self.rows] - offsets[self.origins + places]
            places = np.where(places < 0, places, places - period).clip(-past.shape[1], -1)
        return np.take_along_axis(past[None], places, 2)

    @cached_property
    def scale(self) -> Values:
        """The mean change from season to season: halfway between the latest and the whole look-back's."""
        lag = self.season if self.past.shape[1] > self.season else 1
        latest = self._latest(max(4 * lag, 12) + lag)
        return (_mean_change(self.past, lag) + _mean_change(latest, lag)) / 2 + LEAST_SCALE

    def _latest(self, steps: int) -> Values:
        return self.past[:, -max(1, steps) :]

    def relative(self, values: Values) -> Values:
        return np.asarray((values - self.base) / self.scale)

    def matrix(self) -> NDArray[np.float32]:
        """(windows * leads, features). The first feature is the series' name."""
        features = [
            *self._identity(),
            *self._history(),
            *self._calendar(),
            *self._holidays_around(),
            *self._inputs(),
            *self._other_columns(),
            *self._year_ago(),
        ]
        matrix = np.empty((len(features), *self.rows.shape), np.float32)
        for place, feature in enumerate(features):
            matrix[place] = feature
        return np.ascontiguousarray(matrix.reshape(len(features), -1).T)

    def _identity(self) -> Iterator[Values]:
        """NaN is the name of a series that the trees have not met."""
        identities, groups = self.feature_set.identities, self.panel.table.group_of(self.origins)
        place = identities.places(self.panel)[groups, self.columns]
        yield np.where(place < 0, np.nan, place)
        yield from identities.attributes(self.panel).T[:, groups]
        yield self.relative(self.panel.scaler.zero[groups, self.columns]).clip(
            -NEAR_ZERO, NEAR_ZERO
        )

    def _history(self) -> Iterator[Values | Rows]:
        season, seasons, past = self.season, self.seasons, self.past
        ranked = np.sort(seasons, 0)[[0, len(seasons) // 2, -1]]  # lowest, middle and highest
        levels = [self.level, past.mean(1, keepdims=True), past[:, -1:], seasons.mean(0)]
        yield self.leads
        if self.driven:
            yield from (self.base, self.level, self.scale)
        yield from map(self.relative, [*levels, *seasons[:3], *ranked])
        yield from self._recent_departures()
        yield (past == past[:, -1:]).mean(1, keepdims=True)  # how often it stands still

        last_season, last_steps = self._latest(max(season, 4)), self._latest(max(season // 8, 4))
        sizes = [
            seasons.std(0),
            self._latest(SEASONS_IN_BASE * season).std(1, keepdims=True),
            last_season.max(1, keepdims=True) - self.level,
            last_season.min(1, keepdims=True) - self.level,
            _mean_change(last_season, 1),
            _mean_change(last_steps, 1),
            _mean_change(self._latest(2 * season), season),
        ]
        yield from (size / self.scale for size in sizes)

        usual = self._cut(self.panel.seasonal, self.columns[:, 0], self.shape.seq_len, 0)
        usual_base = self._same_phase(usual, season, SEASONS_IN_BASE).mean(0)
        yield (self.panel.seasonal[self.columns, self.rows] - usual_base) / self.scale
        week = self.shape.clock.steps(WEEK)
        if season < week <= self.shape.seq_len - season and not self.shape.clock.numeric:
            weeks = self._same_phase(past, week, WEEKS_IN_MEAN)
            yield from map(self.relative, (weeks[0], np.median(weeks, 0)))
            change_in_a_week = past[:, -season:] - past[:, -season - week : -week]
            yield change_in_a_week.mean(1, keepdims=True) / self.scale

    def _recent_departures(self) -> Iterator[Values]:
        """How far the latest step, and ever more of them, stood from their own base."""
        past, season, scale, n_seasons = self.past, self.season, self.scale, len(self.seasons)
        usual = past[:, -n_seasons * season :].reshape(len(past), n_seasons, season).mean(1)
        departures = (past[:, -season:] - usual) / scale
        for steps in sorted({1, min(3, season), max(1, season // 4), season}):
            yield departures[:, -steps:].mean(1, keepdims=True)
        yield (past[:, -1:] - past[:, -2:][:, :1]) / scale

    def _year_ago(self) -> list[Values]:
        """The value a year earlier, against its own base and against today's."""
        if not (year := self.feature_set.year):
            return []
        then = self.origins - year
        table = self.panel.table
        known = then - self.shape.seq_len >= table.starts[table.group_of(self.origins)]
        known = known & (self.leads < year)
        shifted = np.where(known.any(1), then[:, 0], self.origins[:, 0])
        before = Features(
            self.panel, self.shape, self.feature_set, shifted, self.columns[:, 0], self.leads
        )
        values = self.panel.undated[self.columns, np.where(known, before.rows, 0)]
        departure = np.where(known, (values - before.base) / self.scale, np.nan)
        return [departure, np.where(known, self.relative(values), np.nan)]

    def _calendar(self) -> Iterator[Values | Rows]:
        clock = self.shape.clock
        rows, places = np.unique(self.rows, return_inverse=True)
        times = self.panel.table.times[rows].tz_localize(None)
        features = [clock.count(times) % self.season]
        if not clock.numeric:
            features.append(times.day_of_week.to_numpy())
            if self.feature_set.year:
                features.append(times.day_of_year.to_numpy())
        return (feature[places] for feature in features)

    def _holidays_around(self) -> Iterator[Flags]:
        table, holidays = self.panel.table, self.panel.scaler.holidays
        if not holidays or self.shape.clock.seconds > DAY:
            return
        times = table.times[self.rows.ravel()].tz_localize(None)
        series = table.group_of(self.rows) * self.shape.n_targets + self.columns
        for days in HOLIDAY_SHIFTS:
            flags = holidays.flags(times + pd.Timedelta(days=days), series.ravel(), table.series)
            yield flags.reshape(self.rows.shape)

    def _known_channels(self) -> list[Rows | int]:
        """The known-future inputs. Of a wide table's holidays, each window reads its series' own."""
        shape, holidays = self.shape, self.panel.scaler.holidays
        known: list[Rows | int] = [*range(shape.n_channels - shape.n_known, shape.n_channels)]
        if holidays:
            own = holidays.input_of_target(self.panel.table)
            n_calendars = holidays.count_inputs(self.panel.table)
            known[-n_calendars:] = [shape.n_channels - n_calendars + own[self.columns[:, 0]]]
        return known

    def _inputs(self) -> Iterator[Values]:
        """Each known-future input: now, smoothed over the steps before, and against earlier seasons."""
        shape, season = self.shape, self.season
        before = min(shape.seq_len, max(SEASONS_IN_BASE * season, 24))
        spans = sorted({min(span, before) for span in (max(2, season // 6), season, 3 * season)})
        now = before + self.leads
        for channel in self._known_channels():
            steps = self._cut(self.panel.values, channel, before, shape.pred_len)
            value = np.take_along_axis(steps, now, 1)
            earlier = self._same_phase(steps[:, :before], season, SEASONS_IN_BASE)
            yield from (value, value - earlier[0], value - earlier.mean(0))
            yield value - steps[:, before - 1 : before]
            yield np.take_along_axis(steps, np.minimum(now + 1, steps.shape[1] - 1), 1) - value
            sums = steps.cumsum(1, dtype=np.float64)
            for span in spans:
                total = np.take_along_axis(sums, now, 1) - np.take_along_axis(sums, now - span, 1)
                yield total / span
            coming = steps[:, before : before + max(season, 2)].mean(1, keepdims=True)
            yield coming - steps[:, before - season : before].mean(1, keepdims=True)

    def _other_columns(self) -> Iterator[Values]:
        """How far each column's latest value lies from its mean of the last season."""
        n_measured = self.shape.n_channels - self.shape.n_known
        if not 1 < n_measured <= MOST_OTHER_COLUMNS:
            return
        for channel in range(n_measured):
            latest = self._cut(self.panel.anomaly, channel, self.season, 0)
            yield latest[:, -1:] - latest.mean(1, keepdims=True)


def _mean_change(steps: Values, lag: int) -> Values:
    """(windows, 1): the mean size of the changes over `lag` steps, or zero if there is none."""
    changes = np.abs(steps[:, lag:] - steps[:, :-lag])
    return np.asarray(changes.sum(1, keepdims=True) / max(1, changes.shape[1]))
