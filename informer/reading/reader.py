"""From a DataFrame as users have it to a `Table`."""

import numpy as np
import pandas as pd

from informer.data.clock import Clock
from informer.data.table import Schema, Table
from informer.errors import InformerError
from informer.reading.cells import Cells
from informer.reading.columns import loose, match, tidy
from informer.reading.frequency import chosen_clock, infer_clock
from informer.reading.grid import on_grid, sort_rows
from informer.reading.ids import find_id_columns, row_ids
from informer.reading.roles import targets_and_past, usable_columns
from informer.reading.stamps import localize, moment, parse_stamps
from informer.reading.time_columns import find_time_columns
from informer.settings import DataSettings


def read(
    frame: pd.DataFrame,
    data: DataSettings,
    *,
    like: Schema | None = None,
    as_of: str | pd.Timestamp | None = None,
    future: pd.DataFrame | None = None,
) -> Table:
    """Understands `frame` afresh or, given `like`, the way an earlier table was understood.

    Rows at or after `as_of` are dropped before any value is looked at, but for known-future inputs.
    """
    frame = tidy(frame)
    time_column = _time_columns(frame, data, like)
    day_first = like.day_first if like and data.day_first is None else data.day_first
    stamps = parse_stamps(frame[list(time_column)], day_first, bool(like and like.clock.numeric))
    zone = like.clock.timezone if like else data.timezone
    times = stamps.times
    earlier = np.ones(len(frame), bool)
    if as_of is not None:
        local = localize(times, zone)
        earlier = local < moment(as_of, str(local.tz) if local.tz else None, stamps.numeric)
        if not earlier.any():
            raise InformerError(f"No row is stamped before {as_of}; the first is {times.min()}.")

    ignored = match(frame, data.ignore_columns) if like is None else ()
    body = frame.drop(columns=[*time_column, *ignored])
    named = like.id_column if like else data.id_column
    id_column = (
        find_id_columns(body[earlier], times[earlier]) if named is None else match(body, named)
    )
    ids = row_ids(body, id_column)
    times = localize(times, zone, ids.to_numpy())
    body = body.drop(columns=list(id_column))
    notes: list[str] = []
    if like:
        body = body[list(match(body, like.columns))].set_axis(like.columns, axis=1)
    known = like.future if like else match(body, data.future_columns)
    if not earlier.all():
        keep = earlier | bool(known)
        hidden = body[earlier].drop(columns=list(known)).reindex(body.index[keep])
        body = body[keep][list(known)].join(hidden)[list(body.columns)]
        body.attrs, ids, times, earlier = frame.attrs, ids[keep], times[keep], earlier[keep]
    cells = Cells(body, data.missing_values, data.decimal or (like.decimal if like else None))

    order, gaps = sort_rows(pd.factorize(ids[earlier])[0], times[earlier])
    if like:
        schema = like
        _require_same_clock(like.clock, times, gaps, stamps.numeric, bool(data.freq))
        times = times if like.clock.timezone else times.tz_localize(None)
    else:
        base = Clock("", str(times.tz) if times.tz else None, stamps.numeric)
        clock = (
            chosen_clock(data.freq, base) if data.freq else infer_clock(times[earlier], gaps, base)
        )
        usable = usable_columns(cells, np.flatnonzero(earlier)[order], data, notes)
        targets, past = targets_and_past(cells, usable, known, data, bool(id_column))
        categories = {
            name: tuple(sorted(cells.text[name].dropna().unique()))
            for name in past + known
            if name in cells.text
        }
        schema = Schema(
            *(clock, time_column, id_column, targets, past, known, categories),
            day_first=stamps.day_first,
            decimal=cells.decimal,
        )
    values = _values(cells, schema, schema.columns)
    if blanks := int(np.isnan(values[earlier]).sum()):
        notes.append(f"{blanks:,} values are blank or declared missing.")
    if future is not None:
        more_ids, more_times, more_values = _future_rows(future, data, schema, ids)
        ids, times = pd.concat([ids, more_ids]), pd.DatetimeIndex(times.append(more_times))
        values = np.concatenate([values, more_values])
    return on_grid(schema, ids, times, values, notes, average=bool(data.freq))


def _time_columns(frame: pd.DataFrame, data: DataSettings, like: Schema | None) -> tuple[str, ...]:
    if like:
        same = set(map(loose, like.time_column)) <= set(map(loose, frame.columns))
        return match(frame, like.time_column) if same else find_time_columns(frame)
    return match(frame, data.time_column) if data.time_column else find_time_columns(frame)


def _values(cells: Cells, schema: Schema, present: tuple[str, ...]) -> np.ndarray:
    values = np.full((len(cells.frame), len(schema.columns)), np.nan, order="F")
    for i, name in enumerate(schema.columns):
        if name in schema.categories and name in present:
            positions = {label: i for i, label in enumerate(schema.categories[name])}
            text = cells.frame[name].astype("str").str.strip()
            values[:, i] = text.map(positions).mask(text.notna() & ~text.isin(positions), -1)
        elif name in present:
            values[:, i] = cells.numbers(name)
    return values


def _require_same_clock(
    clock: Clock, times: pd.DatetimeIndex, gaps: np.ndarray, numeric: bool, averaged: bool
) -> None:
    step = float(np.median(gaps)) if len(gaps) else clock.seconds
    finer = step < 0.8 * clock.seconds and not averaged
    if numeric != clock.numeric or finer or gaps.min(initial=step) > 1.2 * clock.seconds:
        found = infer_clock(times, gaps, Clock("", numeric=numeric))
        raise InformerError(f"The model was trained on {clock}, but this table has {found}.")


def _future_rows(
    future: pd.DataFrame, data: DataSettings, schema: Schema, known_ids: pd.Series
) -> tuple[pd.Series, pd.DatetimeIndex, np.ndarray]:
    """Known-future inputs from a table of their own. Without ids, they hold for every series."""
    if not schema.future:
        raise InformerError(
            "The model has no known-future inputs; train it with data.future_columns."
        )
    future = tidy(future)
    if schema.id_column and not set(schema.id_column) <= set(future.columns):
        ids = pd.Series(np.repeat(known_ids.unique(), len(future)))
        future = pd.concat([future] * known_ids.nunique(), ignore_index=True)
    else:
        ids = row_ids(future, schema.id_column)
    stamps = parse_stamps(
        future[list(_time_columns(future, data, schema))], schema.day_first, schema.clock.numeric
    )
    times = localize(stamps.times, schema.clock.timezone, ids.to_numpy())
    body = future[list(match(future, schema.future))].set_axis(schema.future, axis=1)
    values = _values(Cells(body, data.missing_values, schema.decimal), schema, schema.future)
    return ids, times if schema.clock.timezone else times.tz_localize(None), values
