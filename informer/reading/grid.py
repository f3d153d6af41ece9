"""Puts rows on the clock's grid: sorts them, settles repeated stamps, and leaves gaps blank."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from informer.data.clock import DAY, Clock
from informer.data.table import Rows, Schema, Table
from informer.errors import InformerError

MAX_CELLS = 250_000_000
MAX_GROWTH = 5  # a grid may hold this many times the rows that were read
MAX_JITTER = 0.2  # of a step


def sort_rows(groups: Rows, times: pd.DatetimeIndex) -> tuple[Rows, NDArray[np.float64]]:
    """The order of the rows, and the seconds between distinct neighbours in each series."""
    micros = times.to_numpy("M8[us]").astype(np.int64)
    order = np.lexsort((micros, groups))
    gaps = np.diff(micros[order]) / 1e6
    return order, gaps[(np.diff(groups[order]) == 0) & (gaps > 0)]


def on_grid(
    schema: Schema,
    ids: pd.Series,
    times: pd.DatetimeIndex,
    values: NDArray[np.float64],
    notes: list[str],
    average: bool,
) -> Table:
    """With `average`, rows that share a step are averaged; otherwise the last in the file wins."""
    clock = schema.clock
    groups, names = pd.factorize(ids, sort=True)
    order, _ = sort_rows(groups, times)
    by_group = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    if any((np.diff(rows) < 0).any() for rows in by_group):
        notes.append("Rows were out of order and have been sorted.")
    steps = sum(_steps_spanned(times[rows], clock) for rows in by_group)
    if steps * values.shape[1] > MAX_CELLS:
        raise InformerError(
            f"{steps:,} steps of {values.shape[1]} columns pass the limit of {MAX_CELLS:,} values; "
            "use a shorter history, fewer columns or a coarser data.freq."
        )
    grids, slots, starts = [], np.empty(len(times), np.int64), [0]
    for rows in by_group:
        grid, places = _place(times[rows], clock, average)
        slots[rows] = starts[-1] + places
        grids.append(grid)
        starts.append(starts[-1] + len(grid))

    clean = np.full((starts[-1], values.shape[1]), np.nan, order="F")
    repeats = pd.Index(slots).duplicated(keep="last")
    if not repeats.any():
        clean[slots] = values
    elif average:
        steps_of = pd.DataFrame(values).groupby(slots)
        merged, text = steps_of.mean(), [schema.columns.index(name) for name in schema.categories]
        merged[text] = steps_of.last()[text]
        clean[merged.index] = merged
        notes.append(f"{len(slots):,} rows were averaged into {clock}.")
    else:
        merged = pd.DataFrame(values).groupby(slots).last()  # a blank never replaces a value
        clean[merged.index] = merged
        earlier = values[repeats]
        differ = ((earlier != clean[slots[repeats]]) & ~np.isnan(earlier)).any(1)
        if differ.sum() > max(3, len(slots) / 4):
            raise InformerError(
                f"{differ.sum():,} rows repeat a stamp with other values, first at "
                f"{clock.show(times[repeats][differ][0])}; set data.id_column if the table holds "
                "several series, data.time_column if the hour has its own column, or data.freq to "
                "average them."
            )
        notes.append(f"{repeats.sum():,} repeated stamps: the last row of each was kept.")
    if missing := len(clean) - (~repeats).sum():
        notes.append(f"{missing:,} missing stamps were added as blank rows.")
    stamps = pd.DatetimeIndex(grids[0].append(grids[1:]))
    table = Table(schema, tuple(names), np.array(starts), stamps, clean, tuple(notes))
    known = np.flatnonzero(~np.isnan(clean[:, : len(schema.targets)]).all(1))
    if not len(known):
        raise InformerError("The table has no values to forecast from.")
    firsts = np.append(known, len(clean))[np.searchsorted(known, table.starts[:-1])]
    stops = table.starts[1:] if schema.future else table.ends
    return table if (stops - firsts).sum() == len(clean) else table.cut(firsts, stops)


def _steps_spanned(times: pd.DatetimeIndex, clock: Clock) -> int:
    """Counted before anything is allocated, so that one mistyped year is refused at once."""
    gaps = np.diff(times.to_numpy("M8[us]").astype(np.int64)) / 1e6 / clock.seconds
    if not len(gaps):
        return 1
    at, steps = int(gaps.argmax()), gaps.sum() * clock.open_share
    stranded = min(at + 1, len(gaps) - at) <= 2 and gaps[at] * clock.seconds > 300 * DAY
    if (stranded and gaps[at] > 10) or steps > MAX_GROWTH * len(times) + 1000:
        raise InformerError(
            f"Time jumps from {clock.show(times[at])} to {clock.show(times[at + 1])}, and "
            f"{len(times):,} rows would need a grid of {steps:,.0f} {clock}; correct the "
            "stamp if it is mistyped, or set a coarser data.freq."
        )
    return int(steps) + 1


def _place(times: pd.DatetimeIndex, clock: Clock, average: bool) -> tuple[pd.DatetimeIndex, Rows]:
    """The grid that spans sorted `times`, and the place of each on it."""
    grid = clock.grid(times[0], end=times[-1])
    places = grid.get_indexer(times)
    if (places >= 0).all():
        return grid, places
    step, local = pd.Timedelta(seconds=clock.seconds), times.tz_localize(None)
    if average:
        floored = times + (local.floor(min(step, pd.Timedelta(days=1))) - local)
        if clock.freq.endswith("E"):  # a month's end is stamped after its rows
            grid = clock.grid(floored[0], end=clock.offset.rollforward(floored[-1]))
            return grid, grid.searchsorted(floored)
        grid = clock.grid(clock.offset.rollback(floored[0]), end=floored[-1])
        return grid, grid.searchsorted(floored, "right") - 1
    first = times[0] + (local[0].round(min(step, pd.Timedelta(minutes=15))) - local[0])
    grid = clock.grid(first, end=times[-1] + MAX_JITTER * step)
    places = grid.get_indexer(times, method="nearest", tolerance=MAX_JITTER * step)
    if len(stray := times[places < 0]):
        raise InformerError(
            f"{len(stray):,} stamps fall between the {clock}, first {clock.show(stray[0])}; "
            "correct them, or set data.freq to average the rows into regular steps."
        )
    return grid, places
