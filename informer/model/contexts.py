"""Cuts out what a forecast may see: the rows before its origin, and the known-future inputs after it.

Each context becomes a group of a new table, so nothing later can reach the method. `predict` cuts
one for each series, and a rolling backtest one for each series and origin.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from informer.data import Flags, Rows, Table, ranges
from informer.features import Shape, lone_outliers, windows

LOOKBACKS_KEPT = 2  # a gap at the start of the look-back is filled from the rows before it


def cut_contexts(table: Table, groups: Rows, origins: Rows, shape: Shape) -> Table:
    """Each group of the result ends in exactly `pred_len` rows without targets or past inputs."""
    firsts = np.maximum(table.starts[groups], origins - LOOKBACKS_KEPT * shape.seq_len)
    lengths = origins + shape.pred_len - firsts
    rows = ranges(firsts, origins + shape.pred_len)
    ahead = rows >= np.repeat(origins, lengths)
    beyond = rows >= np.repeat(table.starts[groups + 1], lengths)  # rows that the table lacks
    rows[beyond] = 0

    values = table.values[rows]
    values[ahead, : len(table.schema.targets + table.schema.past)] = np.nan
    values[beyond] = np.nan
    times = table.times[rows].to_series()
    last_times = table.times[origins - 1]
    # Most series of a long table end together, and their coming stamps are worked out once.
    coming = {last: shape.clock.after(last, shape.pred_len) for last in last_times.unique()}
    stamps = [coming[last] for last in last_times]
    times.iloc[np.flatnonzero(ahead)] = stamps[0].append(stamps[1:])
    return replace(
        table,
        ids=tuple(table.ids[group] for group in groups),
        starts=np.cumsum([0, *lengths]),
        times=pd.DatetimeIndex(times, name=None),
        values=values,
    )


def origins_of(contexts: Table, shape: Shape) -> Rows:
    return contexts.starts[1:] - shape.pred_len


def without_outliers(contexts: Table, shape: Shape) -> tuple[Table, list[str]]:
    """With lone implausible values in the look-back blanked, and a description of each."""
    schema, origins = contexts.schema, origins_of(contexts, shape)
    measured = schema.targets + schema.past
    past = windows(contexts.values.T[: len(measured)], origins, -shape.seq_len, 0)
    lone = lone_outliers(past.reshape(-1, shape.seq_len), shape.season).reshape(past.shape)
    lone[:, [name in schema.categories for name in measured]] = False
    if not lone.any():
        return contexts, []
    values, described = contexts.values.copy(), []
    for context, column, step in np.argwhere(lone):
        row, group = origins[context] - shape.seq_len + step, contexts.ids[context]
        name = f"{measured[column]} of {group}" if group else measured[column]
        described.append(
            f"{name} {values[row, column]:g} at {shape.clock.show(contexts.times[row])}"
        )
        values[row, column] = np.nan
    return replace(contexts, values=values), described


def missing_inputs(contexts: Table, shape: Shape) -> Flags:
    """(contexts, known-future inputs, pred_len)."""
    first_known = len(contexts.schema.targets + contexts.schema.past)
    known = contexts.values.T[first_known:]
    ahead = windows(known, origins_of(contexts, shape), 0, shape.pred_len)
    return np.asarray(np.isnan(ahead))
