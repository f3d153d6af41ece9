"""Finds the periods of `data.freq` that a series covers only in part: its first and its last.

The mean of two night hours is not that of a day. A period is whole if no further row can be
expected in it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from informer.data.clock import Clock
from informer.data.table import Flags, Rows
from informer.reading.frequency import infer_clock

REGULAR_SHARE = 0.9  # of a clock's stamps that must have a row, and of rows that must be on it
USUAL_SHARE = 0.95  # of the periods, whose silence at either end counts as usual


def partial_cells(
    times: pd.DatetimeIndex,
    places: Rows,
    grid: pd.DatetimeIndex,
    observed: Flags,
    clock: Clock,
    cutoff: pd.Timestamp | None,
) -> Flags:
    """Of one series' sorted rows, the cells in a period that their column covers only in part.

    Row i falls to the period `grid[places[i]]`. `observed` is (rows, columns).
    """
    wall_clock = replace(clock, timezone=None)
    starts, ends = _bounds(grid.tz_localize(None), wall_clock)
    times = times.tz_localize(None)
    cutoff = cutoff.tz_localize(None) if cutoff else None
    partial = np.zeros_like(observed)
    found: dict[bytes, list[int]] = {}  # most columns have values in the same rows
    for column, rows in enumerate(observed.T):
        if (key := rows.tobytes()) not in found:
            own = places[rows]
            whole = _whole_at_the_ends(times[rows], starts[own], ends[own], clock.numeric, cutoff)
            found[key] = [own[end] for end in (0, -1) if not whole[end]]
        partial[:, column] = rows & np.isin(places, found[key])
    return partial


def _bounds(labels: pd.DatetimeIndex, clock: Clock) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """Where each period starts, and where the next one does."""
    if clock.freq.endswith("E"):  # a month's end is stamped on its last day
        edges = labels.insert(0, clock.before(labels[0])) + pd.Timedelta(days=1)
    else:
        edges = pd.DatetimeIndex(labels.append(clock.after(labels[-1], 1)))
    return edges[:-1], edges[1:]


def _whole_at_the_ends(
    times: pd.DatetimeIndex,
    starts: pd.DatetimeIndex,
    ends: pd.DatetimeIndex,
    numeric: bool,
    cutoff: pd.Timestamp | None,
) -> tuple[bool, bool]:
    """Whether the first period is whole, and the last. `starts` and `ends` are each row's period."""
    distinct = times.unique().sort_values()
    if len(distinct) < 2:
        return True, True
    gaps = np.diff(distinct.to_numpy()) / np.timedelta64(1, "s")
    native = infer_clock(distinct, gaps, Clock("", numeric=numeric))
    if _is_regular(distinct, native):
        return native.before(times[0]) < starts[0], native.after(times[-1], 1)[0] >= ends[-1]

    # Irregular rows promise no next one, so a period is held to the silence that the others show.
    silences = pd.DataFrame({"head": times - starts, "tail": ends - times}).groupby(starts).min()
    heads, tails = silences["head"].dt.total_seconds(), silences["tail"].dt.total_seconds()
    slack = np.median(gaps) / 2
    long_head = heads.iloc[0] > heads.iloc[1:].quantile(USUAL_SHARE) + slack
    long_tail = tails.iloc[-1] > tails.iloc[:-1].quantile(USUAL_SHARE) + slack
    still_running = cutoff is not None and cutoff < ends[-1]
    return not long_head, not (long_tail or still_running)


def _is_regular(times: pd.DatetimeIndex, clock: Clock) -> bool:
    steps = (times[-1] - times[0]).total_seconds() / clock.seconds * clock.open_share
    if len(times) < REGULAR_SHARE * steps:
        return False
    return bool(times.isin(clock.grid(times[0], end=times[-1])).mean() >= REGULAR_SHARE)
