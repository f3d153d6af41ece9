"""Finds the column or columns that hold time."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from informer.data.table import Schema
from informer.errors import InformerError
from informer.reading.columns import loose, match
from informer.reading.dates import MONTH_NAME, parse_dates
from informer.reading.stamps import as_numbers, compact_dates, part_of_time
from informer.settings import DataSettings

TIME_NAME = re.compile(r"date|time|stamp|epoch|period|elapsed|step|^(ds|dt|ts|t|year|day)$", re.I)
TIME_OF_DAY = r"\d{1,2}(:\d\d(:\d\d(\.\d+)?)?( ?[APap][Mm])?| ?[APap][Mm])"
DATE_LIKE = (
    rf".*(\d+[-/.年]\d+[-/.月]\d|\d{{4}}[-/ ]?[QWM]\d|\b\d{{4}}[-/]\d|\d[-/ ]\d{{4}}\b|\d{{8}}[T "
    rf"]\d|{MONTH_NAME}.*\d\d)"
)


def time_columns(frame: pd.DataFrame, data: DataSettings, like: Schema | None) -> tuple[str, ...]:
    """Those that an earlier table had, or that the settings name, or else that look like time."""
    if like:
        same = set(map(loose, like.time_column)) <= set(map(loose, frame.columns))
        return match(frame, like.time_column) if same else _find_time_columns(frame)
    return match(frame, data.time_column) if data.time_column else _find_time_columns(frame)


def _find_time_columns(frame: pd.DataFrame) -> tuple[str, ...]:
    head = frame.head(200)
    by_name = sorted(frame.columns, key=lambda name: not TIME_NAME.search(name))
    samples = {name: head[name].dropna() for name in by_name if head[name].notna().any()}
    if dated := [name for name, sample in samples.items() if _holds_dates(sample, name)]:
        return _with_time_of_day(frame, max(dated, key=lambda name: frame[name].nunique()))
    if parts := _parts_of_a_date(frame):
        return parts
    numeric = {name: each for name in samples if (each := as_numbers(samples[name])) is not None}
    named = [name for name in numeric if TIME_NAME.search(name)]
    likely = [
        name
        for name, numbers in numeric.items()
        if name in named or numbers.min() > 1e7 or name == frame.columns[0]
    ]
    weeks = [name for name in numeric if re.search("year.?week", name, re.I)]
    evenly_spaced = [name for name in likely if _evenly_spaced(numeric[name])]
    if candidates := evenly_spaced + named + weeks:
        return _with_time_of_day(frame, candidates[0])
    raise InformerError(
        "No column holds dates or step numbers; name the one that does in data.time_column."
    )


def _parts_of_a_date(frame: pd.DataFrame) -> tuple[str, ...]:
    """Columns such as year, month, day and hour, from the coarsest to the finest."""
    columns = {part_of_time(name): name for name in frame.columns}
    within_year = next((part for part in ("month", "week", "quarter") if part in columns), None)
    if "year" not in columns or within_year is None:
        return ()
    parts = ["year", within_year]
    if within_year == "month" and "day" in columns:
        parts.append("day")
        if "hour" in columns:
            parts += ["hour", "minute", "second"]
    return tuple(columns[part] for part in parts if part in columns)


def _evenly_spaced(numbers: pd.Series) -> bool:
    steps = numbers.drop_duplicates().diff().dropna().round(6)
    return len(steps) > 1 and bool((steps == steps.median()).mean() > 0.6)


def _holds_dates(sample: pd.Series, name: str) -> bool:
    if is_datetime64_any_dtype(sample):
        return True
    if (numbers := as_numbers(sample)) is not None:
        return bool(TIME_NAME.search(name)) and compact_dates(numbers) is not None
    text = sample.astype(str).str.strip()
    if text.str.match(DATE_LIKE).mean() < 0.8:
        return False
    return bool(np.mean(parse_dates(text.head(20), day_first=True)[0].notna()) >= 0.8)


def _with_time_of_day(frame: pd.DataFrame, date: str) -> tuple[str, ...]:
    """A date that repeats and has no time of its own is joined by the columns that have it."""
    head = frame.head(200).astype(str)
    if frame[date].is_unique or head[date].str.contains(r"[ T](?!00:00)\d\d?:\d\d").any():
        return (date,)
    others = sorted(head.columns.drop(date), key=lambda name: part_of_time(name) != "hour")
    for name in others:
        if head[name].str.strip().str.fullmatch(TIME_OF_DAY).all():
            return date, name
        if part_of_time(name) == "hour" and as_numbers(head[name]) is not None:
            return date, name, *(other for other in others if part_of_time(other) == "minute")
    return (date,)
