"""Works out a table's clock from its stamps, or from `data.freq`."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.frequencies import to_offset

from informer.data.clock import DAY, EVERY_DAY, HOUR, MINUTE, MONTH, SECOND, Clock, second_of_day
from informer.errors import InformerError

ROUND_STEPS = [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 5, 10, 15, 20, 30)] + [
    n * HOUR for n in (1, 2, 3, 4, 6, 8, 12, 24)
]
WORKDAYS = "1111100"
STEP_TOLERANCE = 0.2  # months differ in length, and loggers jitter


def infer_clock(times: pd.DatetimeIndex, gaps: NDArray[np.float64], base: Clock) -> Clock:
    """The step of distinct `times`, given the seconds between neighbours in each series."""
    if not len(gaps):
        raise InformerError(
            "The table has only one time stamp, so it has no history to learn from."
        )
    lengths, counts = np.unique(gaps, return_counts=True)
    step = float(lengths[counts.argmax()])
    if counts.max() < len(gaps) / 2 or step % MINUTE:  # perhaps a logger that jitters
        usual = float(np.median(gaps))
        near = [size for size in ROUND_STEPS if abs(usual / size - 1) < 0.03]
        step = near[0] if near and counts.max() < 0.95 * len(gaps) else step
    if base.numeric or step < 23 * HOUR:
        clock = replace(base, freq=_alias(step))
        clock = clock if base.numeric else _working_time(clock, times)
        if base.timezone and step > HOUR:
            hours = times.tz_localize(None) - times[0].tz_localize(None)
            return replace(clock, wall=bool((hours.total_seconds() % step == 0).all()))
        return clock
    days, base = round(step / DAY), replace(base, wall=True)
    if days >= 365 or (days >= 28 and not (gaps % (days * DAY) <= HOUR).all()):
        months, dates = round(step / MONTH), times.tz_localize(None).normalize().unique()
        for kind in ("MS", "ME", "BMS", "BME"):
            if all(map(to_offset(kind).is_on_offset, dates)):
                return replace(base, freq=f"{months}{kind}")
        day = int(dates.day.max())
        late = (
            day > 28
            and 2 in dates.month
            and (dates.day == np.minimum(day, dates.days_in_month)).all()
        )
        return replace(base, freq=f"{months}mo", day=day if late else None)
    clock = replace(base, freq=f"{days}D")
    working = _working_time(clock, times) if days == 1 else clock
    return replace(working, freq="B") if working.open_share < 1 else clock


def _working_time(clock: Clock, times: pd.DatetimeIndex) -> Clock:
    """Closes the weekdays, and the early and late hours, that two weeks or more never show."""
    if times.max() - times.min() < pd.Timedelta(days=13) or DAY % clock.seconds:
        return clock
    seen, second = set(times.day_of_week), second_of_day(times)
    clock = replace(clock, weekmask="".join("01"[day in seen] for day in range(7)))
    opens, closes = int(second.min()), int(second.max() + clock.seconds)
    return replace(clock, opens=opens, closes=closes) if closes - opens < 0.9 * DAY else clock


def require_same_clock(
    clock: Clock, times: pd.DatetimeIndex, gaps: NDArray[np.float64], numeric: bool, averaged: bool
) -> None:
    """Refuses stamps of another kind or step than a model's. Finer ones may be `averaged`."""
    step = float(np.median(gaps)) if len(gaps) else clock.seconds
    finer = step < (1 - STEP_TOLERANCE) * clock.seconds
    coarser = gaps.min(initial=step) > (1 + STEP_TOLERANCE) * clock.seconds
    if numeric != clock.numeric or coarser or (finer and not averaged):
        found = infer_clock(times, gaps, Clock("", numeric=numeric))
        raise InformerError(f"The model was trained on {clock}, but this table has {found}.")


def chosen_clock(freq: str, base: Clock) -> Clock:
    """The clock that `data.freq` asks for."""
    try:
        offset = to_offset(f"{freq}s" if base.numeric and freq[-1].isdigit() else freq)
        clock = replace(
            base, freq="B" if offset.rule_code == "B" else f"{offset.n}{offset.rule_code}"
        )
        weekmask = WORKDAYS if clock.freq == "B" else EVERY_DAY
        return replace(clock, wall=clock.seconds > HOUR, weekmask=weekmask)
    except ValueError:
        raise InformerError(
            f"data.freq {freq!r} is not a step. Examples: 15min, 1h, 1D, B, 7D, 1MS, 3ME."
        ) from None


def _alias(seconds: float) -> str:
    for unit, size in (("h", HOUR), ("min", MINUTE), ("s", SECOND)):
        if seconds % size == 0:
            return f"{int(seconds // size)}{unit}"
    return f"{round(seconds * 1e6)}us"
