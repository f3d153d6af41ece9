"""Known-future inputs from a table of their own, each row handed to the series that it is for."""

import numpy as np
import pandas as pd

from informer.data.table import Schema
from informer.errors import InformerError, listed
from informer.reading.cells import Cells
from informer.reading.columns import loose, match, tidy
from informer.reading.grid import MAX_REPEATED_SHARE, Observations
from informer.reading.ids import id_parts, respelled
from informer.reading.records import Records
from informer.reading.stamps import localize, parse_stamps
from informer.reading.time_columns import time_columns
from informer.settings import DataSettings


def future_rows(
    future: pd.DataFrame, data: DataSettings, schema: Schema, history: Records
) -> Observations:
    """A row holds for every series that agrees with it on the id columns that `future` has."""
    if not schema.future:
        raise InformerError(
            "The model has no known-future inputs; train it with data.future_columns."
        )
    future = tidy(future)
    time_column = time_columns(future, data, schema)
    stamps = parse_stamps(future[list(time_column)], schema.day_first, schema.clock.numeric)
    inputs = future[list(match(future, schema.future))].set_axis(schema.future, axis=1)
    values = Cells(inputs, data.missing_values, schema.decimal).values(schema, schema.future)

    rows, ids = _rows_for_each_series(future, history)
    times = localize(stamps.times[rows], schema.clock.timezone, ids.to_numpy())
    observations = Observations(ids, schema.clock.in_zone(times), values[rows])
    _require_one_row_a_stamp(observations, schema, future)
    return observations


def _rows_for_each_series(future: pd.DataFrame, history: Records) -> tuple[np.ndarray, pd.Series]:
    """Positions in `future`, and the series that each is for."""
    first_rows = ~history.ids.duplicated()
    names = history.ids[first_rows]
    shared = [name for name in history.id_column if loose(name) in map(loose, future.columns)]
    if not shared:
        return np.tile(np.arange(len(future)), len(names)), names.repeat(len(future))

    known = id_parts(history.body.loc[first_rows, shared])
    given = id_parts(future[list(match(future, shared))]).set_axis(shared, axis=1)
    given = given.apply(lambda column: respelled(column, known[column.name]))
    pairs = given.assign(_row=np.arange(len(given))).merge(known.assign(_id=names), "left", shared)
    unmatched = pairs["_id"].isna()
    # Rows for other series are harmless, unless they were meant for one that is left without any.
    running = history.ids[history.times == history.times.max()]
    if unmatched.any() and (lacking := sorted(set(running) - set(pairs["_id"]))):
        strangers = pairs.loc[unmatched, shared].drop_duplicates().agg("/".join, axis=1)
        raise InformerError(
            f"The known-future inputs are for {listed(strangers)}, which the table does not have, "
            f"and not for {listed(lacking)}; spell {listed(shared)} the same in both."
        )
    return pairs.loc[~unmatched, "_row"].to_numpy(), pairs.loc[~unmatched, "_id"]


def _require_one_row_a_stamp(rows: Observations, schema: Schema, future: pd.DataFrame) -> None:
    """Many repeats mean several series that no id column tells apart. A few are corrections."""
    keys = pd.DataFrame({"id": rows.ids.to_numpy(), "time": rows.times})
    repeated = keys.duplicated()
    conflicting = repeated & ~keys.join(pd.DataFrame(rows.values)).duplicated()
    if repeated.mean() > MAX_REPEATED_SHARE and conflicting.any():
        remedy = "give one row for each time"
        if schema.id_column:
            remedy += f" and series, which {listed(schema.id_column)} must name"
        raise InformerError(
            f"The known-future inputs (columns {listed(future.columns, 10)}) have several values "
            f"for {schema.clock.show(rows.times[conflicting][0])}; {remedy}."
        )
