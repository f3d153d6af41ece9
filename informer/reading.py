"""From a DataFrame as users have it to a `Table`: which column is what, and why."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from informer.cells import Cells
from informer.clock import Clock, chosen_clock, infer_clock
from informer.errors import InformerError
from informer.grid import on_grid, sort_rows
from informer.ids import find_id_columns, row_ids
from informer.settings import DataSettings, listed, unknown
from informer.stamps import find_time_columns, localize, moment, parse_stamps
from informer.table import Schema, Table

MAX_COLUMNS = 20_000
MAX_CATEGORIES = 12
VALUE_NAMES = ("y", "value", "target")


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
        usable = _usable_columns(cells, np.flatnonzero(earlier)[order], data, notes)
        targets, past = _roles(cells, usable, known, data, bool(id_column))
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


def tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """Names as trimmed text, a meaningful index as a column, and no empty rows."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame(frame.name or "value")
    if not isinstance(frame, pd.DataFrame):
        raise InformerError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
    if frame.shape[1] > MAX_COLUMNS:
        raise InformerError(
            f"The table has {frame.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}."
        )
    timed = pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex
    if isinstance(frame.index, timed) and frame.index.name is None:
        frame = frame.rename_axis("time")
    if any(name is not None for name in frame.index.names):
        repeated = set(frame.index.names) <= set(frame.columns)
        frame = frame.reset_index(drop=repeated)
    elif not (frame.index.is_unique and is_numeric_dtype(frame.index)):
        frame = frame.reset_index(drop=is_numeric_dtype(frame.index))
    frame = frame.rename(columns=lambda name: " ".join(str(name).split()))
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InformerError(f"Two columns are called {twice!r}; rename one.")
    for name, kind in frame.dtypes.items():
        if isinstance(kind, pd.PeriodDtype):
            frame[name] = frame[name].dt.to_timestamp()
        elif kind.kind == "m":
            frame[name] = frame[name].dt.total_seconds()
    if (empty := frame.isna().all(axis=1)).all():
        raise InformerError("The table has no rows.")
    return frame[~empty] if empty.any() else frame


def loose(name: object) -> str:
    return "".join(str(name).casefold().split())


def match(frame: pd.DataFrame, names: Iterable[str]) -> tuple[str, ...]:
    """The frame's own spelling of each name, whatever its spaces and letter case."""
    spellings = {loose(name): name for name in frame.columns}
    found = []
    for name in names:
        own = name if name in frame.columns else spellings.get(loose(name))
        if own is None:
            raise unknown("column", name, frame.columns)
        found.append(own)
    return tuple(found)


def _time_columns(frame: pd.DataFrame, data: DataSettings, like: Schema | None) -> tuple[str, ...]:
    if like:
        same = set(map(loose, like.time_column)) <= set(map(loose, frame.columns))
        return match(frame, like.time_column) if same else find_time_columns(frame)
    return match(frame, data.time_column) if data.time_column else find_time_columns(frame)


def _usable_columns(
    cells: Cells, order: np.ndarray, data: DataSettings, notes: list[str]
) -> list[str]:
    asked = match(cells.frame, [data.target] if data.target else [])
    left_out: dict[str, str] = {}
    for name in cells.frame.columns.drop(list(asked)):
        if name in cells.text:
            if not 1 < cells.text[name].nunique() <= MAX_CATEGORIES:
                left_out[name] = "text that is not a small set of categories"
            continue
        values = cells.numbers(name)
        if np.isnan(values).all():
            left_out[name] = "empty"
        elif cells.frame.shape[1] > 1 and (_counts(values) or _counts(values[order])):
            left_out[name] = "a row counter"
    for name in match(cells.frame, data.future_columns):
        if name in left_out and left_out.pop(name) != "a row counter":
            raise InformerError(
                f"Column {name!r} holds no usable input; take it out of data.future_columns."
            )
    for reason in dict.fromkeys(left_out.values()):
        names = [name for name in left_out if left_out[name] == reason]
        notes.append(f"Left out as {reason}: {listed(names, 10)}.")
    return [name for name in cells.frame.columns if name not in left_out]


def _counts(values: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):
        return len(values) > 5 and bool((np.diff(values) == 1).mean() > 0.9)


def _roles(
    cells: Cells, usable: list[str], known: tuple[str, ...], data: DataSettings, long: bool
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Targets and past inputs. Text and true/false columns are never forecast."""
    free = [name for name in usable if name not in known]
    numeric = [name for name in free if name not in cells.text and name not in cells.flags]
    if not numeric and not data.target:
        raise InformerError(
            f"No column of numbers is left to forecast among: {listed(cells.frame.columns, 10)}."
        )
    usual = [name for name in numeric if long and name.lower() in VALUE_NAMES]
    (target,) = match(cells.frame, [data.target]) if data.target else (usual or numeric)[-1:]
    if target in known:
        raise InformerError(f"{target!r} cannot be both data.target and in data.future_columns.")
    features = data.features or ("MS" if data.target or usual else "M")
    targets = tuple(numeric) if features == "M" else (target,)
    return targets, tuple(name for name in free if name not in targets and features != "S")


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
