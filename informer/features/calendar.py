"""What the calendar says of each row, as the paper's marks."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from informer.data.clock import DAY, EPOCH, HOUR, MINUTE, MONTH, WEEK, Clock


def calendar_marks(clock: Clock, times: pd.DatetimeIndex, embed: str) -> NDArray[np.float32]:
    """The paper's calendar features, (rows, marks). An axis of plain numbers has only zeros."""
    columns = _shares(clock, times) if embed == "timeF" else _counts(clock, times)
    marks = np.stack(columns, 1).astype(np.float32)
    return np.zeros_like(marks) if clock.numeric else marks


def count_marks(clock: Clock, embed: str) -> int:
    return len(calendar_marks(clock, pd.DatetimeIndex([EPOCH]), embed)[0])


def _counts(clock: Clock, times: pd.DatetimeIndex) -> list[Any]:
    """Places in the embedding tables."""
    columns = [times.month, times.day, times.day_of_week, times.hour]
    if clock.seconds < HOUR:
        columns.append(times.minute // 15)
    return columns


def _shares(clock: Clock, times: pd.DatetimeIndex) -> list[Any]:
    """How far each cycle has come, from -0.5 to 0.5."""
    day_of_month = (times.day - 1) / 30
    shares: list[Any]
    if clock.seconds >= MONTH:
        shares = [(times.month - 1) / 11]
    elif clock.seconds >= WEEK:
        shares = [day_of_month, (times.isocalendar().week.to_numpy(float) - 1) / 52]
    else:
        within = {MINUTE: times.second / 59, HOUR: times.minute / 59, DAY: times.hour / 23}
        shares = [share for span, share in within.items() if clock.seconds < span]
        shares += [times.day_of_week / 6, day_of_month, (times.day_of_year - 1) / 365]
    return [share - 0.5 for share in shares]
