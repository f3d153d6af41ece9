"""A DataFrame's columns under tidy names, which are found whatever their spaces and letter case."""

from collections.abc import Iterable

import pandas as pd
from pandas.api.types import is_numeric_dtype

from informer.errors import InformerError, unknown

MAX_COLUMNS = 20_000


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
