"""Finds the columns that tell the series of a long table apart."""

import re
from functools import reduce

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype

from informer.errors import InformerError, listed
from informer.reading.stamps import part_of_time

SERIES_NAME = re.compile(r"((unique|series|item)[_ ]?)?id|series", re.I)
ID_NAME = re.compile(r"(^|[_ ])id$|^(item|sku|store|meter|sensor|station|site|ticker)$", re.I)


def find_id_columns(body: pd.DataFrame, times: pd.DatetimeIndex) -> tuple[str, ...]:
    """The fewest columns that explain why stamps repeat, or an id over separate spans."""
    repeats = int(times.duplicated().sum())
    candidates = [name for name in body.columns if SERIES_NAME.fullmatch(name)]
    if repeats > 5:
        crowd = int(times.value_counts().max())
        candidates += [name for name in body.columns.drop(candidates) if ID_NAME.search(name)]
        candidates += [name for name in body.columns.drop(candidates) if _labels(body[name], crowd)]
    # An hour or a half-hour's number also explains it, but as a part of time and not as a series.
    candidates = [
        name for name in candidates if not (part_of_time(name) or "period" in name.lower())
    ]
    candidates = [name for name in candidates if body[name].nunique() <= len(body) / 2]

    def explain(columns: list[str]) -> bool:
        return bool(body[columns].assign(_time=times).duplicated().sum() <= repeats / 10)

    if repeats < len(body) / 20:
        fitting = (name for name in candidates if SERIES_NAME.fullmatch(name) or explain([name]))
        return next(((name,) for name in fitting if _in_turn(body[name], times, repeats)), ())
    if single := next((name for name in candidates if explain([name])), None):
        return (single,)
    if not explain(candidates):
        return ()
    for name in candidates[::-1]:
        if explain(fewer := [other for other in candidates if other != name]):
            candidates = fewer
    return tuple(candidates)


def _in_turn(column: pd.Series, times: pd.DatetimeIndex, repeats: int) -> bool:
    """Whether the values follow one another in time, as series over separate spans do."""
    runs = 1 + np.count_nonzero(np.diff(pd.factorize(column)[0][times.argsort()]))
    return bool(1 < runs <= column.nunique() + 2 * repeats)


def _labels(column: pd.Series, crowd: int) -> bool:
    """Words, or whole numbers that are about as few as the rows that share a stamp."""
    head = column.head(100).astype(str)
    if head.str.fullmatch(r"\d+").all():
        return column.nunique() <= 1.5 * crowd
    return not is_float_dtype(column) and head.str.contains(r"[^\W\deE_]").mean() > 0.9


def row_ids(body: pd.DataFrame, id_column: tuple[str, ...]) -> pd.Series:
    if not id_column:
        return pd.Series("", body.index)
    parts = [body[name].convert_dtypes().astype("str").str.strip() for name in id_column]
    ids = reduce(lambda left, right: left + "/" + right, parts)
    if ids.hasnans:
        raise InformerError(
            f"Row {ids.index[ids.isna()][0]} has no {listed(id_column)}; fill it in."
        )
    # Ids that differ only in their kind or number of spaces are one, spelled as it mostly is.
    plain = {spelling: " ".join(str(spelling).split()) for spelling in ids.value_counts().index}
    usual = {key: spelling for spelling, key in reversed(plain.items())}
    return ids if len(usual) == len(plain) else ids.map(plain).map(usual)
