"""Finds the columns that tell the series of a long table apart."""

import re
from functools import reduce

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype

from informer.data.table import Flags
from informer.errors import InformerError, listed
from informer.reading.columns import loose
from informer.reading.stamps import part_of_time

SERIES_NAME = re.compile(r"((unique|series|item)[_ ]?)?id|series", re.I)
ID_NAME = re.compile(r"(^|[_ ])id$|^(item|sku|store|meter|sensor|station|site|ticker)$", re.I)
STRAY_REPEATS = 5  # clock changes and corrections repeat this many stamps in any table
FEW_REPEATS_SHARE = 0.05  # of the rows; with fewer, series can only follow one another
UNEXPLAINED_SHARE = 0.1  # of the repeated stamps, which may be corrections


def find_id_columns(body: pd.DataFrame, times: pd.DatetimeIndex) -> tuple[str, ...]:
    """The fewest columns that explain why stamps repeat, or an id over separate spans."""
    repeats = int(times.duplicated().sum())
    candidates = _candidates(body, times, repeats)

    def explain(columns: list[str]) -> bool:
        unexplained = body[columns].assign(_time=times).duplicated().sum()
        return bool(unexplained <= UNEXPLAINED_SHARE * repeats)

    if repeats < FEW_REPEATS_SHARE * len(body):
        fitting = (name for name in candidates if SERIES_NAME.fullmatch(name) or explain([name]))
        return next(((name,) for name in fitting if _in_turn(body[name], times, repeats)), ())
    if single := next((name for name in candidates if explain([name])), None):
        return (single,)
    if not explain(candidates):
        # Exports that overlap repeat whole rows, which no id can explain.
        copies = body.assign(_time=times).duplicated().to_numpy()
        return find_id_columns(body[~copies], times[~copies]) if copies.any() else ()
    for name in candidates[::-1]:
        if explain(fewer := [other for other in candidates if other != name]):
            candidates = fewer
    return tuple(candidates)


def _candidates(body: pd.DataFrame, times: pd.DatetimeIndex, repeats: int) -> list[str]:
    """The columns that could be ids, the likeliest first."""
    names = [name for name in body.columns if SERIES_NAME.fullmatch(name)]
    if repeats > STRAY_REPEATS:
        rows_a_stamp = int(times.value_counts().max())
        names += [name for name in body.columns.drop(names) if ID_NAME.search(name)]
        names += [name for name in body.columns.drop(names) if _labels(body[name], rows_a_stamp)]
    # An hour or a half-hour's number also explains it, but as a part of time and not as a series.
    names = [name for name in names if not (part_of_time(name) or "period" in name.lower())]
    return [name for name in names if body[name].nunique() <= len(body) / 2]


def _in_turn(column: pd.Series, times: pd.DatetimeIndex, repeats: int) -> bool:
    """Whether the values follow one another in time, as series over separate spans do."""
    runs = 1 + np.count_nonzero(np.diff(pd.factorize(column)[0][times.argsort()]))
    return bool(1 < runs <= column.nunique() + 2 * repeats)


def _labels(column: pd.Series, rows_a_stamp: int) -> bool:
    """Words, or whole numbers that are about as few as the rows that share a stamp."""
    head = column.head(100).astype(str)
    if head.str.fullmatch(r"\d+").all():
        return column.nunique() <= 1.5 * rows_a_stamp
    return not is_float_dtype(column) and head.str.contains(r"[^\W\deE_]").mean() > 0.9


def row_ids(columns: pd.DataFrame, counted: Flags) -> pd.Series:
    """The name of each row's series, from its id columns.

    Ids that differ only in their spaces are one, spelled as most of the `counted` rows have it.
    """
    if columns.shape[1] == 0:
        return pd.Series("", columns.index)
    ids = _joined(id_parts(columns))
    commonest_first = [*ids[counted].value_counts().index, *ids[~counted].unique()]
    usual: dict[str, str] = {}
    spellings = {name: usual.setdefault(_single_spaced(name), name) for name in commonest_first}
    return ids if len(usual) == len(spellings) else ids.map(spellings)


def id_parts(columns: pd.DataFrame) -> pd.DataFrame:
    """As trimmed text, in which the number 1.0 is "1"."""
    parts: pd.DataFrame = columns.apply(
        lambda column: column.convert_dtypes().astype("str").str.strip()
    )
    blank = parts.isna().any(axis=1)
    if blank.any():
        raise InformerError(
            f"Row {parts.index[blank][0]} has no {listed(columns.columns)}; fill it in."
        )
    return parts


def _joined(parts: pd.DataFrame) -> pd.Series:
    r"""north/7. In a row whose parts have slashes, those are escaped: a\/b/c is not a/b\/c."""
    columns = [parts[name] for name in parts.columns]
    if len(columns) > 1:
        has_slash = np.logical_or.reduce([column.str.contains("/") for column in columns])
        if has_slash.any():
            columns = [column.mask(has_slash, _escaped(column)) for column in columns]
    return reduce(lambda left, right: left + "/" + right, columns)


def _escaped(column: pd.Series) -> pd.Series:
    return column.str.replace("\\", "\\\\").str.replace("/", "\\/")


def respelled(given: pd.Series, known: pd.Series) -> pd.Series:
    """Ids as `known` has them, where just one of those differs only in spaces, case or type."""
    spellings: dict[str, str] = {}
    for plain in (_canonical, _single_spaced, str):  # the closest match is made last
        names = pd.Series(known.unique())
        keys = names.map(plain)
        clear = ~keys.duplicated(keep=False)
        by_key = dict(zip(keys[clear], names[clear], strict=True))
        spellings |= {each: by_key[plain(each)] for each in given.unique() if plain(each) in by_key}
    return given.map(spellings).fillna(given).astype("str")


def _single_spaced(name: str) -> str:
    return " ".join(name.split())


def _canonical(name: str) -> str:
    """007, 7 and 7.0 are one id, as a CSV reader may give any of them for the same cell."""
    number = re.fullmatch(r"0*(\d+)(\.0*)?", name)
    return number[1] if number else loose(name)
