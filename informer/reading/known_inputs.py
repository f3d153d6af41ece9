"""Finds known-future inputs that cannot be in the units of their history.

A forecast follows these inputs, and no later row can show that they were wrong. Weather breaks its
records by a little, and gets there step by step; other units break them by far, or at a stroke.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from informer.data.clock import DAY
from informer.data.table import FAULT_CODES, Flags, Rows, Table, Values
from informer.errors import InformerError, listed

LEAST_HISTORY = 12  # values; fewer say too little of what is usual
UNSETTLED_DAYS = 14  # the newest set no record, so that one bad night does not excuse the next
REACH = 1.5  # how far beyond its history's range a value may lie, in widths of that range
BURST_REACH = 30  # the same for what is mostly at its lowest, such as rain or a discount
BURST_SHARE = 0.25  # of its range, within which such an input usually stays
FEW_LEVELS = 12  # an input with no more is planned, and may be at a higher one for half the time
FAINT_FACTOR = 30  # by which a whole day's peak may lie below the lowest of the history's
RECORD_JUMP = 1.5  # times the history's largest change from one step to the next
NEGATIVE_CODES = [code for code in FAULT_CODES if code < 0]  # the others may be real loads
# Factor and offset: Fahrenheit to Celsius and back. Kelvin needs no entry, being out of all reach.
TEMPERATURE_SCALES = ((5 / 9, -160 / 9), (9 / 5, 32))
LEAST_DEGREES = 20  # between the two scales, from -15 degrees Celsius upwards
POWERS_OF_TEN = ((10, 0), (0.1, 0), (100, 0), (0.01, 0))
STEADY_SPREAD = 5  # highest over lowest, of an input that no weather can multiply by ten
EXPLAINED_SHARE = 0.7  # of a jump, that a conversion must undo to be taken for its cause


@dataclass(frozen=True)
class Implausible:
    """The offending rows of one input of one series."""

    group: int
    column: int
    rows: Rows


def implausible_inputs(table: Table, pred_len: int) -> list[Implausible]:
    """Among the `pred_len` rows after each series' history."""
    schema, found = table.schema, []
    day = max(1, min(schema.clock.steps(DAY), int(table.lengths.max()) // 4))
    stops = np.minimum(table.ends + pred_len, table.starts[1:])
    for name in schema.future:
        if name in schema.categories:
            continue
        column = schema.columns.index(name)
        values = table.values[:, column]
        histories = [_without_faults(values[rows]) for rows in table.spans()]
        # Units are a column's, so what any series has shown is plausible for all.
        settled = np.concatenate([_settled(history, day) for history in histories])
        if np.isfinite(settled).sum() < LEAST_HISTORY:
            continue
        outside = _out_of_reach(values, settled)
        for group, history in enumerate(histories):
            rows = np.arange(table.ends[group], stops[group])
            ahead = values[rows]
            flags = outside[rows] | _faint(ahead, history, day) | _converted(ahead, history, day)
            if flags.any():
                found.append(Implausible(group, column, rows[flags]))
    return found


def require_plausible_inputs(table: Table, pred_len: int) -> None:
    if found := implausible_inputs(table, pred_len):
        raise InformerError(
            "These known-future inputs cannot be in the units of their history: "
            f"{listed(describe_input(table, each) for each in found)}; correct them, or convert "
            "the history too and fit again."
        )


def describe_input(table: Table, found: Implausible) -> str:
    """For a person: its first offending value, and the last value of its history."""
    group, name = table.ids[found.group], repr(table.schema.columns[found.column])
    row, values = found.rows[0], table.values[:, found.column]
    return (
        f"{f'{name} of {group}' if group else name} is {values[row]:g} at "
        f"{table.schema.clock.show(table.times[row])}, after "
        f"{values[table.ends[found.group] - 1]:g}"
    )


def _without_faults(history: Values) -> Values:
    return np.where(np.isin(history, NEGATIVE_CODES) | np.isinf(history), np.nan, history)


def _settled(history: Values, day: int) -> Values:
    return history[: len(history) - min(UNSETTLED_DAYS * day, len(history) // 4)]


def _out_of_reach(values: Values, history: Values) -> Flags:
    low, median, large, high = np.nanquantile(history, [0, 0.5, 0.9, 1])
    # A price may have stood still, and can yet move by a good part of itself.
    width = max(high - low, max(-low, high) / 2)
    usual = median if len(np.unique(history)) <= FEW_LEVELS else large
    in_bursts = high > low and usual - low <= BURST_SHARE * (high - low)
    above = values > high + width * (BURST_REACH if in_bursts else REACH)
    below = values < low - width * REACH
    code = np.isin(values, NEGATIVE_CODES) & (values < low)
    return np.asarray(((above | below) & (width > 0)) | code | np.isinf(values))


def _faint(ahead: Values, history: Values, day: int) -> Flags:
    """A day or more that stays far below every day of the history, as after kW became MW."""
    days = np.abs(history[len(history) % day :]).reshape(-1, day)
    with warnings.catch_warnings(action="ignore"):  # a day may be blank
        lowest_peak = np.nanmin(np.nanmax(days, 1), initial=np.inf)
    peak = np.nanmax(np.abs(ahead), initial=0)
    enough = np.isfinite(ahead).sum() >= max(day, 3) and len(days) >= LEAST_HISTORY
    return np.asarray((np.abs(ahead) > 0) & (enough and peak * FAINT_FACTOR < lowest_peak < np.inf))


def _converted(ahead: Values, history: Values, day: int) -> Flags:
    """The rows from a record jump on, if a common conversion undoes that jump."""
    flags = np.zeros(len(ahead), bool)
    history = history[np.isfinite(history)]
    (given,) = np.nonzero(np.isfinite(ahead))
    if len(history) < max(LEAST_HISTORY, 2 * day) or not len(given):
        return flags
    values = np.concatenate([history[-day:], ahead[given]])
    jumps = np.abs(np.diff(values[day - 1 :]))
    record = np.quantile(np.abs(np.diff(history)), 0.999)
    # A planned input, such as a price, mostly stands still, and any of its moves may be a record.
    is_measured = np.mean(np.diff(history) != 0) > 0.5
    if not is_measured or jumps.max() <= RECORD_JUMP * record:
        return flags

    first = int(np.argmax(jumps > RECORD_JUMP * record))
    after = values[day + first :][:day]
    day_before = values[first:][: len(after)]
    conversions: list[tuple[float, float]] = []
    if np.median(np.abs(after - day_before)) >= LEAST_DEGREES:
        conversions += TEMPERATURE_SCALES
    if history.max() < STEADY_SPREAD * history.min():
        conversions += POWERS_OF_TEN

    def misfit(factor: float, offset: float) -> Values:
        """How far the converted values lie from the row before, and from the day before."""
        converted = after * factor + offset
        jump = abs(converted[0] - values[day + first - 1])
        return np.array([jump, np.median(np.abs(converted - day_before))])

    allowed = (1 - EXPLAINED_SHARE) * misfit(1, 0)
    flags[given[first:]] = any((misfit(*each) < allowed).all() for each in conversions)
    return flags
