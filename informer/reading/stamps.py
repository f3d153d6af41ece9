"""Turns the column or columns that hold time into one stamp for each row, in the right zone."""

import re
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype

from informer.data.clock import EPOCH, on_axis
from informer.errors import InformerError
from informer.reading.dates import parse_dates, parse_plain

PARTS = {
    "year": "year|yr",
    "quarter": "quarter|qtr",
    "month": "month",
    "week": "week",
    "day": "day",
    "hour": "hour|hr|he|hour.?(ending|of.?day)|time|stunde|heure|hora",
    "minute": "minute|min",
    "second": "second|sec",
}
COMPACT = {
    6: ["%Y%m", "%y%m%d"],
    8: ["%Y%m%d"],
    10: ["%Y%m%d%H"],
    12: ["%Y%m%d%H%M"],
    14: ["%Y%m%d%H%M%S"],
}
EPOCH_UNITS = {"ns": 1e17, "us": 1e14, "ms": 1e11, "s": 1e8}  # and what each reads in 1973


@dataclass(frozen=True)
class Stamps:
    times: pd.DatetimeIndex
    numeric: bool = False
    day_first: bool | None = None  # None where the order never came into it


def part_of_time(name: str) -> str | None:
    return next((part for part, names in PARTS.items() if re.fullmatch(names, name, re.I)), None)


def parse_stamps(columns: pd.DataFrame, day_first: bool | None, numeric: bool = False) -> Stamps:
    """From one column, a date and a time of day, or parts. With `numeric`, numbers are never dates."""
    # A long table has each stamp once for every series, so only the distinct ones are parsed.
    places = columns.groupby(list(columns), sort=False, dropna=False).ngroup()
    stamps = _parse_distinct(columns[~places.duplicated()], day_first, numeric)
    return replace(stamps, times=stamps.times.as_unit("us")[pd.factorize(places)[0]])


def _parse_distinct(columns: pd.DataFrame, day_first: bool | None, numeric: bool) -> Stamps:
    first = columns.iloc[:, 0]
    numbers = as_numbers(first)
    if columns.shape[1] > 1 and numbers is not None and numbers.max() < 10_000:
        stamps = Stamps(_from_parts(columns))
    else:
        if is_datetime64_any_dtype(first):
            stamps = Stamps(pd.DatetimeIndex(first))
        elif numbers is not None:
            stamps = _plain_axis(numbers) if numeric else _from_numbers(numbers)
        else:
            times, day_first = parse_dates(first.astype(str).str.strip(), day_first)
            stamps = Stamps(times, day_first=day_first)
        if columns.shape[1] > 1:
            stamps = replace(stamps, times=stamps.times + _since_midnight(columns.iloc[:, 1:]))
    if stamps.times.hasnans:
        row = columns[stamps.times.isna()].iloc[0]
        found = " ".join(map(str, row.dropna()))
        raise InformerError(
            f"Row {row.name} has {repr(found) if found else 'a blank'} where a time should be "
            f"(in {', '.join(columns.columns)}); correct or remove the row, or set data.time_column."
        )
    return stamps


def _from_parts(columns: pd.DataFrame) -> pd.DatetimeIndex:
    """Each column is the part that its name says or, failing that, its place."""
    places = ("year", "month", "day", "hour", "minute", "second")
    parts = {
        part_of_time(name) or place: columns[name].convert_dtypes().astype(str).str.strip()
        for name, place in zip(columns.columns, places, strict=False)
    }
    year = parts.get("year", pd.Series("", columns.index))
    if "quarter" in parts:
        text = year + "Q" + parts["quarter"].str.lstrip("Qq")
    elif "week" in parts:
        text = year + "-W" + parts["week"].str.lstrip("Ww")
    else:
        text = year + "-" + parts.get("month", "1") + "-" + parts.get("day", "1")
    clock = pd.DataFrame({part: parts[part] for part in places[3:] if part in parts})
    dates = pd.DatetimeIndex(parse_plain(text))
    return dates if clock.empty else dates + _since_midnight(clock)


def _since_midnight(columns: pd.DataFrame) -> pd.TimedeltaIndex:
    """From hours, minutes and seconds, or from text such as 08:30."""
    if (hours := as_numbers(columns.iloc[:, 0])) is None:
        return pd.DatetimeIndex(parse_plain("1970-01-01 " + columns.iloc[:, 0].astype(str))) - EPOCH
    if hours.max() >= 100:  # 1330 is half past one
        hours = hours // 100 + hours % 100 / 60
    seconds = hours * 3600
    for name, size in zip(columns.columns[1:], (60, 1), strict=False):
        seconds = seconds + size * pd.to_numeric(columns[name], errors="coerce")
    return pd.TimedeltaIndex(pd.to_timedelta(seconds.round(), unit="s"))


def as_numbers(column: pd.Series) -> pd.Series | None:
    if is_datetime64_any_dtype(column) or is_bool_dtype(column):
        return None
    if pd.to_numeric(column.dropna().head(50), errors="coerce").notna().mean() < 0.9:
        return None
    return pd.to_numeric(column, errors="coerce")


def compact_dates(numbers: pd.Series) -> pd.DatetimeIndex | None:
    """Dates written as 20210131, if all of them are."""
    whole = (numbers % 1 == 0).all()
    for layout in COMPACT.get(len(f"{numbers.min():.0f}"), []) if whole else []:
        text = numbers.astype("int64").astype(str)
        times = pd.DatetimeIndex(pd.to_datetime(text, format=layout, errors="coerce"))
        if ((times.year > 1700) & (times.year < 2100)).all():
            return times
    return None


def _compact_weeks(numbers: pd.Series) -> pd.DatetimeIndex | None:
    """Weeks written as 202105, if the column's name says so or many of them cannot be dates."""
    year, week = numbers // 100, numbers % 100
    fits = year.between(1701, 2099).all() and week.isin(range(1, 54)).all()
    if fits and ("week" in str(numbers.name).lower() or (week > 31).mean() > 0.1):
        return _from_parts(pd.DataFrame({"year": year, "week": week}))
    return None


def _from_numbers(numbers: pd.Series) -> Stamps:
    if (weeks := _compact_weeks(numbers)) is not None:
        return Stamps(weeks)
    if (dates := compact_dates(numbers)) is not None:
        return Stamps(dates)
    name, low, high = str(numbers.name).lower(), numbers.min(), numbers.max()
    if re.search("year|date", name) and low > 1000 and high < 2200 and not (numbers % 1).any():
        return Stamps(pd.DatetimeIndex(parse_plain(numbers.astype("Int64").astype(str) + "-01-01")))
    if "date" in name and low > 20_000 and high < 60_000:  # a spreadsheet's day numbers
        days = pd.to_datetime(numbers, unit="D", origin=pd.Timestamp("1899-12-30"))
        return Stamps(pd.DatetimeIndex(days).round("s"))
    unit: Any = next((unit for unit, least in EPOCH_UNITS.items() if low >= least), None)
    if unit:
        times = pd.to_datetime(numbers, unit=unit, utc=True, errors="coerce")
        return Stamps(pd.DatetimeIndex(times))
    return _plain_axis(numbers)


def _plain_axis(numbers: pd.Series) -> Stamps:
    if numbers.abs().max() > 1e11:
        raise InformerError(
            f"{numbers.name!r} passes 1e11, too much for an axis of steps; use a larger unit."
        )
    return Stamps(on_axis(numbers), numeric=True)


def localize(times: pd.DatetimeIndex, zone: str | None, ids: Any = 0) -> pd.DatetimeIndex:
    """Stamps in `zone`. Of a wall-clock hour that a series shows twice, summer time comes first."""
    if zone is None:
        return times
    try:
        if times.tz is not None:
            return times.tz_convert(zone)
        first = ~pd.DataFrame({"id": ids, "time": times}).duplicated().to_numpy()
        return times.tz_localize(zone, ambiguous=first, nonexistent="shift_forward")
    except (KeyError, ValueError):
        raise InformerError(
            f"data.timezone {zone!r} is not a time zone. Examples: UTC, Europe/Berlin."
        ) from None


def moment(value: str | pd.Timestamp, zone: str | None, numeric: bool) -> pd.Timestamp:
    """A cut-off in the data's zone, which is also what it means if it names none."""
    try:
        if numeric:
            return EPOCH + pd.Timedelta(seconds=float(str(value)))
        time = pd.to_datetime(value, format="ISO8601")
    except ValueError:
        wanted = "a number, as in the time column" if numeric else "a time such as 2024-03-31T06:00"
        raise InformerError(f"The cut-off {value!r} must be {wanted}.") from None
    if zone is None:
        return time.tz_localize(None)
    return localize(pd.DatetimeIndex([time]), zone)[0]
