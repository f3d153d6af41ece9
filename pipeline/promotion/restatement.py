"""Whether the rows that a version learned from are still what the source says."""

import numpy as np
import pandas as pd

from informer.data import Table, column_blocks
from pipeline.errors import LostFiles, PassingFault
from pipeline.registry.models import Version
from pipeline.registry.versions import Versions
from pipeline.storage import snapshots

# The mean change of a series, in its own deviations. Routine corrections stay far below it.
RESTATED = 0.1


def is_restated(versions: Versions, version: Version, table: Table) -> bool | None:
    """None where that cannot be told: its snapshot is gone, or shares no rows with `table`."""
    seen_until = pd.Timestamp(version.tags["seen_until"]).tz_localize(None)
    if seen_until > table.last_row:
        return True
    if table.times.min().tz_localize(None) > seen_until:
        return None
    if snapshots.digest(_until(table, version.last_row)) == version.tags["snapshot"]:
        return False  # the source has only grown, as on most nights
    try:
        snapshot = versions.table_of(version)
    except (LostFiles, PassingFault):
        return None
    change = largest_change(snapshot, table, seen_until)
    return None if change is None else change > RESTATED


def _until(table: Table, last_row: pd.Timestamp) -> Table:
    starts, earlier = table.starts[:-1], table.times.tz_localize(None) <= last_row
    return table.cut(starts, starts + np.add.reduceat(earlier.astype(int), starts)).history()


def largest_change(old: Table, new: Table, until: pd.Timestamp) -> float | None:
    """Among the series and inputs that both tables have, on their shared rows up to `until`."""
    if old.schema.clock.seconds != new.schema.clock.seconds:
        return None
    categories = old.schema.categories | new.schema.categories
    columns = pd.Index(old.schema.columns).intersection(list(new.schema.columns))
    columns = columns.difference(list(categories))
    by_wall_clock = not (old.schema.clock.timezone and new.schema.clock.timezone)
    shared = _keys(old, by_wall_clock).merge(_keys(new, by_wall_clock), on=["id", "time"])
    shared = shared[old.times[shared["row_x"].to_numpy()].tz_localize(None) <= until]
    if shared.empty or columns.empty:
        return None

    def values(table: Table, rows: pd.Series, names: pd.Index) -> pd.DataFrame:
        places = pd.Index(table.schema.columns).get_indexer(names)
        return pd.DataFrame(table.values[np.ix_(rows.to_numpy(int), places)])

    ids, largest = shared["id"].to_numpy(), 0.0
    for block in column_blocks(new.values[:, : len(columns)]):
        before = values(old, shared["row_x"], columns[block])
        after = values(new, shared["row_y"], columns[block])
        changes = (after - before).abs().groupby(ids).mean() / after.groupby(ids).std()
        largest = max(largest, float(changes.fillna(0).to_numpy().max()))
    return largest


def _keys(table: Table, by_wall_clock: bool) -> pd.DataFrame:
    times = table.times.tz_localize(None) if by_wall_clock else table.times
    ids = np.array(table.ids, object)[table.group_of_row]
    keys = pd.DataFrame({"id": ids, "time": times.to_numpy("M8[us]"), "row": np.arange(len(ids))})
    return keys.drop_duplicates(["id", "time"], keep=False)  # the hour that a clock change repeats
