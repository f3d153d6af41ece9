"""What is learned about each series from its training rows: mean, deviation and seasonal shape."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

from informer.data.table import Rows, Table, column_blocks
from informer.features import seasons
from informer.features.calendar import is_holiday

ARRAYS = ("mean", "std", "reach", "shapes")
SEASON_COLUMNS = 64  # of a wider table, only the first are searched for a season


def channels(table: Table, holidays: str | None) -> tuple[NDArray[np.float64], int]:
    """The numbers that a model reads, and how many of the last ones are known in advance.

    A text column becomes a flag for each category, and public holidays become one more flag.
    """
    schema = table.schema
    known = sum(len(schema.categories.get(name, [name])) for name in schema.future) + bool(holidays)
    if not schema.categories and not holidays:
        return table.values, known
    columns = []
    for name, column in zip(schema.columns, table.values.T, strict=True):
        if name in schema.categories:
            flags = column == np.arange(len(schema.categories[name]))[:, None]
            columns += list(np.where(np.isnan(column), np.nan, flags))
        else:
            columns.append(column)
    if holidays:
        columns.append(is_holiday(table.times, holidays).astype(np.float64))
    return np.stack(columns, 1), known


@dataclass(frozen=True)
class Scaler:
    ids: tuple[str, ...]
    holidays: str | None
    season: int
    cycles: tuple[int, int]
    mean: NDArray[np.float64]  # (groups, channels)
    std: NDArray[np.float64]
    reach: NDArray[np.float32]  # see `seasons.despike`
    shapes: NDArray[np.float32]  # (groups, phases, channels), on the standardised scale

    @classmethod
    def fit(cls, table: Table, ends: Rows, holidays: str | None) -> Self:
        """Learns from each group's rows before `ends`. A group that has none is left out."""
        table = table.cut(table.starts[:-1], ends)
        season, longest = season_of(table), int(np.diff(table.starts).max())
        cycles = seasons.find_cycles(table.schema.clock, season, longest)
        nothing: Any = np.zeros(0)
        empty = cls((), holidays, season, cycles, nothing, nothing, nothing, nothing)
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
            position = seasons.positions(table.schema.clock, table.times[rows], self.cycles)
            own = values[rows]
            blocks = (self._learn(own[:, block], position) for block in column_blocks(own))
            learned.append([np.concatenate(parts, -1) for parts in zip(*blocks, strict=True)])
        mean, std, reach, shapes = map(np.stack, zip(*learned, strict=True))
        return replace(self, ids=ids, mean=mean, std=std, reach=reach, shapes=shapes)

    def _learn(self, values: NDArray[np.float64], position: Rows) -> tuple[NDArray[Any], ...]:
        """`ARRAYS` for some columns of one group."""
        mean, std = _moments(values)
        scaled = standardised(values, mean, std)
        reach = seasons.usual_reach(scaled)
        shapes = seasons.profiles(seasons.despike(scaled, reach), position, self.cycles)
        return mean, std, reach, shapes

    def save(self, path: Path) -> None:
        facts = {key: getattr(self, key) for key in ("ids", "holidays", "season", "cycles")}
        arrays = {key: np.ascontiguousarray(getattr(self, key)) for key in ARRAYS}
        save_file(arrays, path, {"scaler": json.dumps(facts)})

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "numpy") as file:
            facts = json.loads(file.metadata()["scaler"])
            arrays = [file.get_tensor(key) for key in ARRAYS]
        return cls(
            tuple(facts["ids"]), facts["holidays"], facts["season"], tuple(facts["cycles"]), *arrays
        )


def season_of(table: Table) -> int:
    """The steps in the shortest cycle that the table's longest series can show, or 1."""
    longest = max(table.spans(table.starts[1:]), key=lambda rows: rows.stop - rows.start)
    sample = table.values[longest, : min(len(table.schema.targets), SEASON_COLUMNS)]
    return seasons.find_season(table.schema.clock, standardised(sample, *_moments(sample)))


def standardised(
    values: NDArray[np.float64], mean: NDArray[np.float64], std: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Clipped only so far that squares stay finite in float32."""
    return ((values - mean) / std).clip(-1e12, 1e12).astype(np.float32)


def _moments(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Mean and population deviation. A constant column is scaled by its own size, or by one."""
    values = np.ascontiguousarray(values)  # the order of a sum, and so its last bit, follows memory
    with warnings.catch_warnings(action="ignore"):  # a column may be blank throughout
        low, high = np.nanquantile(values, [0.005, 0.995], axis=0, method="nearest")
        far = np.where(high > low, 1000 * (high - low), np.inf)  # a fill value, such as 1e20
        values = np.where((values < low - far) | (values > high + far), np.nan, values)
        mean, std = np.nan_to_num(np.nanmean(values, 0)), np.nan_to_num(np.nanstd(values, 0))
    return mean, np.where(std > 1e-12 * np.abs(mean), std, np.maximum(np.abs(mean), 1))
