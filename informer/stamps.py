"""Finds the column or columns that hold time, and parses them."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype

from informer.clock import EPOCH
from informer.errors import InformerError

PARTS = ("year", "month", "day", "hour", "minute", "second")
TIME_NAME = re.compile(r"date|time|stamp|epoch|period|elapsed|step|^(ds|dt|ts|t|year|day)$", re.I)
TIME_OF_DAY_NAME = re.compile(r"^(hours?|hr|he|hour.?(ending|of.?day)|stunde|heure|hora)$", re.I)
TIME_OF_DAY = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[APap][Mm])?"
DATE_LIKE = r"\d{1,4}[-/.年]\d{1,2}[-/.月]\d|\d{4}[-/ ]?[QW]?\d\d?$|\d{8}[T ]\d|.*[A-Za-z]{3}.*\d\d"
DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)\b,?"
OFFSET = r"\d(?::\d\d|\d{3})(?:\.\d+)? ?(Z|UTC|[+-]\d\d:?\d\d|[+-]\d\d)$"
COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# Offsets that change through the year name no zone; these are tried, one for each set of rules.
ZONES = [
    *(f"Europe/{city}" for city in ("London", "Berlin", "Athens")),
    *(f"America/{city}" for city in ("Halifax", "New_York", "Chicago", "Denver", "Los_Angeles")),
    *("America/Anchorage", "America/Santiago", "America/Sao_Paulo", "Asia/Jerusalem"),
    *("Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland"),
]


@dataclass(frozen=True)
class Stamps:
    times: pd.DatetimeIndex
    numeric: bool = False
    day_first: bool | None = None  # None where the order never came into it


def find_time_columns(frame: pd.DataFrame) -> tuple[str, ...]:
    head = frame.head(200)
    by_name = sorted(frame.columns, key=lambda name: not TIME_NAME.search(name))
    samples = {name: head[name].dropna() for name in by_name if head[name].notna().any()}
    for name, sample in samples.items():
        if _holds_dates(sample, name):
            return (name, *_time_of_day_column(head, name))
    lower = {name.lower(): name for name in frame.columns}
    parts = [lower.get(part) for part in PARTS] + [None]
    if parts.index(None) >= 2:
        return tuple(str(name) for name in parts[: parts.index(None)])
    numeric = {name: each for name in samples if (each := _numbers(samples[name])) is not None}
    named = [name for name in numeric if TIME_NAME.search(name)]
    likely = [
        name
        for name, numbers in numeric.items()
        if name in named or numbers.min() > 1e7 or name == frame.columns[0]
    ]
    for name in [*(name for name in likely if _evenly_spaced(numeric[name])), *named]:
        return (name, *_time_of_day_column(head, name))
    raise InformerError(
        "No column holds dates or step numbers; name the one that does in data.time_column."
    )


def _evenly_spaced(numbers: pd.Series) -> bool:
    steps = numbers.drop_duplicates().diff().dropna().round(6)
    return len(steps) > 1 and bool((steps == steps.median()).mean() > 0.6)


def _holds_dates(sample: pd.Series, name: str) -> bool:
    if is_datetime64_any_dtype(sample):
        return True
    if (numbers := _numbers(sample)) is not None:
        return bool(TIME_NAME.search(name)) and _compact_dates(numbers) is not None
    text = sample.astype(str).str.strip()
    if text.str.match(DATE_LIKE).mean() < 0.8:
        return False
    return bool(_parse(text.head(20)).notna().mean() >= 0.8)


def _time_of_day_column(head: pd.DataFrame, date: str) -> tuple[str, ...]:
    for name in head.columns.drop(date):
        if head[name].astype(str).str.strip().str.fullmatch(TIME_OF_DAY).all() or (
            TIME_OF_DAY_NAME.match(name) and not head[date].is_unique
        ):
            day_only = not head[date].astype(str).str.contains(r"[ T](?!00:00)\d\d?:\d\d").any()
            return (name,) if day_only else ()
    return ()


def parse_stamps(columns: pd.DataFrame, day_first: bool | None) -> Stamps:
    """One stamp for each row, from one column, from a date and a time of day, or from parts."""
    first = columns.iloc[:, 0]
    numbers = _numbers(first)
    if columns.shape[1] > 1 and numbers is not None and numbers.max() < 10_000:
        parts = columns.set_axis(PARTS[: columns.shape[1]], axis=1)
        parts = parts.apply(pd.to_numeric, errors="coerce")
        stamps = Stamps(pd.DatetimeIndex(pd.to_datetime({"day": 1, **parts}, errors="coerce")))  # type: ignore[call-overload]
    else:
        if is_datetime64_any_dtype(first):
            stamps = Stamps(pd.DatetimeIndex(first))
        elif numbers is not None:
            stamps = _from_numbers(numbers)
        else:
            stamps = _from_text(first.astype(str).str.strip(), day_first)
        if columns.shape[1] > 1:
            stamps = Stamps(
                stamps.times + _since_midnight(columns.iloc[:, 1:]), False, stamps.day_first
            )
    if stamps.times.hasnans:
        row = columns[stamps.times.isna()].iloc[0]
        found = " ".join(map(str, row.dropna()))
        raise InformerError(
            f"Row {row.name} has {repr(found) if found else 'a blank'} where a time should be "
            f"(in {', '.join(columns.columns)}); correct or remove the row, or set data.time_column."
        )
    return Stamps(stamps.times.as_unit("us"), stamps.numeric, stamps.day_first)


def _since_midnight(columns: pd.DataFrame) -> pd.TimedeltaIndex:
    if (hours := _numbers(columns.iloc[:, 0])) is not None:
        if hours.max() >= 100:  # 1330 is half past one
            hours = hours // 100 + hours % 100 / 60
        minutes = pd.to_numeric(columns.iloc[:, 1], errors="coerce") if columns.shape[1] > 1 else 0
        return pd.TimedeltaIndex(pd.to_timedelta((hours * 60 + minutes).round(), unit="min"))
    return pd.DatetimeIndex(_parse("1970-01-01 " + columns.iloc[:, 0].astype(str))) - EPOCH


def _numbers(column: pd.Series) -> pd.Series | None:
    if is_datetime64_any_dtype(column) or is_bool_dtype(column):
        return None
    if pd.to_numeric(column.dropna().head(50), errors="coerce").notna().mean() < 0.9:
        return None
    return pd.to_numeric(column, errors="coerce")


def _compact_dates(numbers: pd.Series) -> pd.DatetimeIndex | None:
    """Dates written as 20210131, if all of them are."""
    layout = COMPACT.get(len(f"{numbers.min():.0f}"))
    if layout is None or not (numbers % 1 == 0).all():
        return None
    text = numbers.astype("int64").astype(str)
    times = pd.DatetimeIndex(pd.to_datetime(text, format=layout, errors="coerce"))
    return times if ((times.year > 1700) & (times.year < 2200)).all() else None


def _from_numbers(numbers: pd.Series) -> Stamps:
    if (dates := _compact_dates(numbers)) is not None:
        return Stamps(dates)
    name, low, high = str(numbers.name).lower(), numbers.min(), numbers.max()
    if re.search("year|date", name) and low >= 1000 and high < 2200:
        return Stamps(pd.DatetimeIndex(_parse(numbers.astype("Int64").astype(str) + "-01-01")))
    if (
        re.search("date|time", name) and low > 20_000 and high < 60_000
    ):  # a spreadsheet's day numbers
        days = pd.to_datetime(numbers, unit="D", origin=pd.Timestamp("1899-12-30"))
        return Stamps(pd.DatetimeIndex(days).round("s"))
    units: list[tuple[Any, float]] = [("ns", 1e17), ("us", 1e14), ("ms", 1e11), ("s", 1e8)]
    for unit, least in units:
        if low >= least:
            times = pd.to_datetime(numbers, unit=unit, utc=True, errors="coerce")
            return Stamps(pd.DatetimeIndex(times))
    return Stamps(pd.DatetimeIndex(EPOCH + pd.to_timedelta((numbers * 1e6).round(), "us")), True)


def _from_text(text: pd.Series, day_first: bool | None) -> Stamps:
    if not text.str.contains(DAY_AND_MONTH.replace("(", "(?:")).any():
        return Stamps(_in_own_zone(text))
    readings = {}
    for order, layout in ((True, r"\3-\2-\1"), (False, r"\3-\1-\2")):
        iso = text.str.replace(DAY_AND_MONTH, layout, regex=True)
        iso = iso.str.replace(r"^([7-9]\d-)", r"19\1", regex=True)
        iso = iso.str.replace(r"^(\d\d-)", r"20\1", regex=True)
        impossible = iso.str.contains(r"^\d{4}-(?:1[3-9]|[23]\d)-")
        readings[order] = (impossible, iso)
    faults = {order: impossible.sum() for order, (impossible, _) in readings.items()}
    times = {
        order: _in_own_zone(iso.mask(impossible))
        for order, (impossible, iso) in readings.items()
        if faults[order] == min(faults.values())
    }
    if len(times) == 2 and day_first is None:  # the wrong order leaps where a month or year ends
        leaps = {order: _largest_leap(reading) for order, reading in times.items()}
        if max(leaps.values()) < 5 * min(leaps.values()) and not times[True].equals(times[False]):
            example = text[times[True] != times[False]].iloc[0]
            raise InformerError(
                f"Dates such as {example!r} can be read day first or month first; "
                "set data.day_first to true or false."
            )
        day_first = leaps[True] < leaps[False]
    order = bool(day_first) if len(times) == 2 else next(iter(times))
    return Stamps(times[order], day_first=order)


def _largest_leap(times: pd.DatetimeIndex) -> float:
    gaps = np.diff(times.dropna().unique().sort_values().to_numpy("M8[us]").astype(np.int64))
    return float(gaps.max() / np.median(gaps)) if len(gaps) else 1.0


def _in_own_zone(text: pd.Series) -> pd.DatetimeIndex:
    offsets = text.str.extract(OFFSET, expand=False)
    if offsets.isna().all():
        return pd.DatetimeIndex(_parse(text))
    # A stamp without an offset among stamps with one names no instant, so it is left unparsed.
    times = pd.DatetimeIndex(_parse(text.where(offsets.notna()), utc=True))
    if times.hasnans:
        return times
    sizes = {
        name: pd.Timestamp(f"2000-01-01 00:00 {name}").utcoffset() for name in offsets.unique()
    }
    local = times.tz_localize(None) + pd.TimedeltaIndex(offsets.map(sizes))
    for zone in ZONES if len(set(sizes.values())) > 1 else []:
        if (times.tz_convert(zone).tz_localize(None) == local).all():
            return times.tz_convert(zone)
    return times.tz_convert(pd.Timestamp(f"2000-01-01 00:00 {offsets.iloc[times.argmax()]}").tz)


def _parse(text: pd.Series, utc: bool = False) -> pd.Series:
    """Text whose day and month cannot be confused. Each layout takes what the last one left."""
    text = text.str.replace(r"[年月]", "-", regex=True).str.replace("日", "")
    midnight = text.str.contains(r"[ T]24:00")  # the end of the day, as meters write it
    text = text.str.replace(r"([ T])24:00", r"\g<1>00:00", regex=True) if midnight.any() else text
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=utc)
        for layout in (None, "mixed"):
            if (left := times.isna() & text.notna()).any():
                more = pd.to_datetime(text[left], format=layout, errors="coerce", utc=utc)
                times = times.fillna(more) if times.notna().any() else more.reindex(times.index)
    return times + pd.to_timedelta(midnight.astype(int), unit="D")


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
