"""Joins issued forecasts to the actuals that have arrived since, beside seasonal naive on the same points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from informer.clock import DAY, WEEK, on_axis
from informer.table import Table
from pipeline.forecasts import ForecastStore, Issued, quantile_columns
from pipeline.job import Job

MOST_NIGHTS = 60
Records = list[dict[str, Any]]


@dataclass(frozen=True)
class Health:
    """Errors are in each series' own deviations. `ratio` is the error over seasonal naive's."""

    alerts: list[str]
    overall: dict[str, float]
    by_origin: Records
    by_lead: Records
    by_series: Records
    by_version: Records
    drift: Records  # the columns whose last week stands furthest from their history


def matched(frame: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The rows of issued forecasts whose actuals are known, with their errors and seasonal naive's."""
    clock, targets = table.schema.clock, len(table.schema.targets)
    times = on_axis(frame["time"]) if clock.numeric else frame["time"]
    series = pd.Index(table.series).get_indexer(pd.Index(frame["series"]))
    rows = pd.MultiIndex.from_arrays([table.group_of_row, table.times]).get_indexer(
        pd.MultiIndex.from_arrays([series // targets, times])
    )
    lead = frame.groupby(["origin", "series"]).cumcount().to_numpy() + 1
    season = 1 if clock.numeric else clock.season
    # The same phase, in the last season before the origin.
    earlier = rows - season * -(-lead // season)
    known = (rows >= 0) & (series >= 0) & (earlier >= table.starts[series // targets])
    frame, rows, earlier, series = frame[known], rows[known], earlier[known], series[known]
    actual = table.values[rows, series % targets]
    naive = table.values[earlier, series % targets]
    scale = _deviations(table)[series]
    bands = frame[quantile_columns(frame)].to_numpy()
    inside = (
        (np.nanmin(bands, 1) <= actual) & (actual <= np.nanmax(bands, 1))
        if bands.shape[1] > 1
        else np.nan
    )
    bias = (frame["forecast"] - actual) / scale
    scored = frame.assign(
        lead=lead[known],
        bias=bias,
        mae=bias.abs(),
        naive=np.abs(naive - actual) / scale,
        coverage=inside * 1.0,
    )
    return scored.dropna(subset=["mae", "naive"])


def _deviations(table: Table) -> np.ndarray:
    targets = pd.DataFrame(table.values[:, : len(table.schema.targets)])
    deviations = targets.groupby(table.group_of_row).std(ddof=0).to_numpy().ravel()
    return np.where(deviations > 0, deviations, 1)


def assess(job: Job, table: Table) -> Health:
    issued = ForecastStore(job.project, job.registry.name).history(MOST_NIGHTS, table.last_time)
    points = (
        matched(pd.concat([each.frame for each in issued]), table) if issued else pd.DataFrame()
    )
    nights = [
        night | {"origin": table.schema.clock.show(night["origin"])}
        for night in scores_by(points, "origin")
    ]
    (overall,) = scores_by(points, "model") or [{}]
    overall.pop("model", None)
    alerts = _accuracy_alert(job, nights) + stale_alert(job, table)
    return Health(
        alerts + _missing_alert(job, issued, table),
        overall,
        by_origin=nights,
        by_lead=scores_by(points, "lead"),
        by_series=scores_by(points, "series"),
        by_version=scores_by(points, "version"),
        drift=drift(table),
    )


def scores_by(points: pd.DataFrame, key: str) -> Records:
    if points.empty:
        return []
    scores = points.groupby(key)[["mae", "naive", "bias", "coverage"]].mean()
    scores["ratio"] = (scores["mae"] + 1e-6) / (scores["naive"] + 1e-6)
    rows = scores.assign(points=points.groupby(key).size()).reset_index().to_dict("records")
    return [{str(name): value for name, value in row.items() if not pd.isna(value)} for row in rows]


def drift(table: Table) -> Records:
    """How far the mean of the last week, or of 7 steps, is from the mean before it, in deviations."""
    schema, groups = table.schema, table.group_of_row
    values = pd.DataFrame(table.values, columns=list(schema.columns), copy=False)
    values = values.drop(columns=list(schema.categories))
    steps = 7 if schema.clock.numeric else max(7, schema.clock.steps(WEEK))
    recent = np.arange(len(values)) >= table.ends[groups] - steps
    lately, before = (values[rows].groupby(groups[rows]) for rows in (recent, ~recent))
    shifts = ((lately.mean() - before.mean()) / before.std().replace(0, np.nan)).mean().dropna()
    return [{"column": name, "shift": shifts[name]} for name in shifts.abs().nlargest(10).index]


def _accuracy_alert(job: Job, nights: Records) -> list[str]:
    limits = job.params.monitor
    ratios = [night["ratio"] for night in nights[-limits.nights :]]
    if len(ratios) < limits.nights or np.quantile(ratios, 0.25) <= limits.max_ratio:
        return []
    return [
        f"Over the last {len(ratios)} forecasts the error was typically {np.median(ratios):.2f} "
        "times seasonal naive's. Look at the newest data, and use `informer rollback` if a "
        "promotion began it."
    ]


def stale_alert(job: Job, table: Table) -> list[str]:
    clock, now = table.schema.clock, job.cut_off(table.schema.clock)
    due = clock.after(table.last_time, 2)[-1].tz_localize(None)  # by when the next row is complete
    if now is None or (now - due).total_seconds() <= job.params.monitor.stale_days * DAY:
        return []
    return [
        f"The data is stale: at {clock.show(now)} its newest row is "
        f"{clock.show(table.last_time)}. Check the feed."
    ]


def _missing_alert(job: Job, issued: list[Issued], table: Table) -> list[str]:
    origins, show = pd.Series([each.frame["origin"][0] for each in issued]), table.schema.clock.show
    if not issued or origins.iloc[-1] < table.last_time:
        return [
            f"There is no forecast from the rows up to {show(table.last_time)}. Run `informer "
            "forecast`."
        ]
    gaps = pd.Series(pd.DatetimeIndex(origins).diff()[1:].total_seconds() / DAY)
    least = 3 if table.schema.clock.open_share < 1 else 1  # a weekend, or a night
    if len(gaps) > 2 and gaps.iloc[-1] > 1.5 * max(float(gaps.iloc[:-1].quantile(0.9)), least):
        return [
            f"No forecast was issued between {show(origins.iloc[-2])} and "
            f"{show(origins.iloc[-1])}. Backfill those nights."
        ]
    return []
