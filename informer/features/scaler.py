"""What is learned about each series from its training rows: its scale, and its seasonal shape."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

from informer.data.clock import DAY
from informer.data.table import Flags, Rows, Table, column_blocks
from informer.features import recurring, seasons
from informer.features.holidays import Holidays
from informer.settings import Calendars

ARRAYS = ("mean", "std", "reach", "shapes", "dates", "on_holidays", "holiday_spread")
SEASON_COLUMNS = 64  # of a wider table, only the first are searched for a season


def channels(table: Table, holidays: Holidays | None) -> tuple[NDArray[np.float64], int]:
    """The numbers that a model reads, and how many of the last ones are known in advance.

    A text column becomes a flag for each category, and the holidays come last.
    """
    schema = table.schema
    known = sum(len(schema.categories.get(name, [name])) for name in schema.future)
    if not schema.categories and not holidays:
        return table.values, known
    columns = []
    for name, column in zip(schema.columns, table.values.T, strict=True):
        if name in schema.categories:
            flags = column == np.arange(len(schema.categories[name]))[:, None]
            columns += list(np.where(np.isnan(column), np.nan, flags))
        else:
            columns.append(column)
    of_holidays = list(holidays.inputs(table).T) if holidays else []
    return np.stack(columns + of_holidays, 1), known + len(of_holidays)


@dataclass(frozen=True)
class Scaler:
    ids: tuple[str, ...]
    holidays: Holidays | None
    season: int
    cycles: tuple[int, int]
    mean: NDArray[np.float64]  # (groups, channels)
    std: NDArray[np.float64]
    reach: NDArray[np.float32]  # see `seasons.despike`
    shapes: NDArray[np.float32]  # (groups, phases, channels), on the standardised scale
    dates: NDArray[np.float32]  # (groups, dates, targets), likewise; see `recurring`
    on_holidays: NDArray[np.float32]  # (groups, phases of the short cycle, targets)
    holiday_spread: NDArray[np.float32]  # (groups, targets)

    @classmethod
    def fit(cls, table: Table, ends: Rows, calendars: Calendars | None) -> Self:
        """Learns from each group's rows before `ends`. A group that has none is left out."""
        table = table.cut(table.starts[:-1], ends)
        holidays = Holidays.fit(calendars, table) if calendars else None
        season, longest = season_of(table), int(np.diff(table.starts).max())
        cycles = seasons.find_cycles(table.schema.clock, season, longest)
        no_dates = np.zeros((0, recurring.count_dates(table.schema.clock, longest)), np.float32)
        arrays: dict[str, Any] = dict.fromkeys(ARRAYS, np.zeros(0)) | {"dates": no_dates}
        empty = cls((), holidays, season, cycles, **arrays)
        return empty.covering(table, table.starts[1:])

    def covering(self, table: Table, ends: Rows, groups: Rows | None = None) -> Self:
        """This scaler for `groups` of `table`, by default all of them.

        A group that is new to it is learned from its rows before `ends`.
        """
        groups = np.arange(len(table.ids)) if groups is None else groups
        ids = tuple(table.ids[group] for group in groups)
        if ids == self.ids:
            return self
        known = {name: place for place, name in enumerate(self.ids)}
        values = table.values if known.keys() >= set(ids) else channels(table, self.holidays)[0]
        learned: list[Sequence[NDArray[Any]]] = []
        for name, start, end in zip(ids, table.starts[groups], ends, strict=True):
            if name in known:
                learned.append([getattr(self, array)[known[name]] for array in ARRAYS])
                continue
            rows = slice(start, max(end, start + 1))
            learned.append(self._learn(table, values[rows], table.times[rows]))
        arrays = map(np.stack, zip(*learned, strict=True))
        return type(self)(ids, self.holidays, self.season, self.cycles, *arrays)

    def _learn(
        self, table: Table, values: NDArray[np.float64], times: pd.DatetimeIndex
    ) -> list[NDArray[Any]]:
        """`ARRAYS` of one group, from its channels."""
        clock, n_targets = table.schema.clock, len(table.schema.targets)
        position = seasons.positions(clock, times, self.cycles)
        blocks = [
            self._scale_and_shape(values[:, each], position) for each in column_blocks(values)
        ]
        mean, std, reach, shapes = (np.concatenate(each, -1) for each in zip(*blocks, strict=True))
        special = recurring.SpecialDays.none(self.dates.shape[1], self.cycles[0], n_targets)
        holidays = self.holiday_rows(table, values)
        if len(special.dates) > 1 or holidays.any():
            days = recurring.Days(times, position, self.cycles, clock.steps(DAY))
            for columns in column_blocks(values[:, :n_targets]):
                block = slice(*columns.indices(n_targets))
                scaled = standardised(values[:, block], mean[block], std[block])
                own = recurring.SpecialDays(*(array[..., block] for array in special))
                own.learn(days, scaled, holidays[:, block], shapes[:, block], reach[block])
        return [mean, std, reach, shapes, *special]

    def _scale_and_shape(self, values: NDArray[np.float64], position: Rows) -> list[NDArray[Any]]:
        """The first four of `ARRAYS`, for some columns of one group."""
        mean, std = moments(values)
        scaled = standardised(values, mean, std)
        reach = seasons.usual_reach(scaled)
        shapes = seasons.profiles(seasons.despike(scaled, reach), position, self.cycles)
        return [mean, std, reach, shapes]

    def holiday_rows(self, table: Table, values: NDArray[np.float64]) -> Flags:
        """(rows, targets), from `channels`. A row that is longer than a day is no holiday."""
        if not self.holidays or table.schema.clock.seconds > DAY or table.schema.clock.numeric:
            return np.zeros((len(values), len(table.schema.targets)), bool)
        inputs = values[:, -self.holidays.count_inputs(table) :]
        return np.asarray(inputs[:, self.holidays.input_of_target(table)] > 0)

    @property
    def zero(self) -> NDArray[np.float64]:
        """(groups, channels): where zero lies on the standardised scale."""
        return -self.mean / self.std

    def save(self, path: Path) -> None:
        facts = {key: getattr(self, key) for key in ("ids", "season", "cycles")}
        facts["holidays"] = self.holidays and asdict(self.holidays)
        arrays = {key: np.ascontiguousarray(getattr(self, key)) for key in ARRAYS}
        save_file(arrays, path, {"scaler": json.dumps(facts)})

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "numpy") as file:
            facts = json.loads(file.metadata()["scaler"])
            arrays = [file.get_tensor(key) for key in ARRAYS]
        holidays = facts["holidays"] and Holidays(**facts["holidays"])
        return cls(tuple(facts["ids"]), holidays, facts["season"], tuple(facts["cycles"]), *arrays)


def season_of(table: Table) -> int:
    """The steps in the shortest cycle that the table's longest series can show, or 1."""
    longest = max(table.spans(table.starts[1:]), key=lambda rows: rows.stop - rows.start)
    sample = table.values[longest, : min(len(table.schema.targets), SEASON_COLUMNS)]
    return seasons.find_season(table.schema.clock, standardised(sample, *moments(sample)))


def standardised(
    values: NDArray[np.float64], mean: NDArray[np.float64], std: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Clipped only so far that squares stay finite in float32."""
    return ((values - mean) / std).clip(-1e12, 1e12).astype(np.float32)


def moments(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Mean and population deviation. A constant column is scaled by its own size, or by one."""
    values = np.ascontiguousarray(values)  # the order of a sum, and so its last bit, follows memory
    with warnings.catch_warnings(action="ignore"):  # a column may be blank throughout
        low, high = np.nanquantile(values, [0.005, 0.995], axis=0, method="nearest")
        far = np.where(high > low, 1000 * (high - low), np.inf)  # a fill value, such as 1e20
        values = np.where((values < low - far) | (values > high + far), np.nan, values)
        mean, std = np.nan_to_num(np.nanmean(values, 0)), np.nan_to_num(np.nanstd(values, 0))
    return mean, np.where(std > 1e-12 * np.abs(mean), std, np.maximum(np.abs(mean), 1))
