"""Joins issued forecasts to the actuals that have arrived since, beside seasonal naive on the same points."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from informer.clock import DAY, EPOCH
from informer.table import Table
from pipeline.forecasts import ForecastStore, Issued
from pipeline.job import Job
from pipeline.locks import lock
from pipeline.tracking import Experiment, RunLog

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
    times = (
        EPOCH + pd.to_timedelta((frame["time"] * 1e6).round(), "us")
        if clock.numeric
        else frame["time"]
    )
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
    bands = frame.filter(regex=r"^q[\d.]+$").to_numpy()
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
    views = [scores_by(points, key) for key in ("origin", "lead", "series", "version", "model")]
    for night in views[0]:
        night["origin"] = table.schema.clock.show(night["origin"])
    overall = {key: value for row in views.pop() for key, value in row.items() if key != "model"}
    alerts = (
        _accuracy_alert(job, views[0])
        + stale_alert(job, table)
        + _missing_alert(job, issued, table)
    )
    return Health(alerts, overall, *views, drift(table))  # type: ignore[call-arg]


def scores_by(points: pd.DataFrame, key: str) -> Records:
    if points.empty:
        return []
    scores = points.groupby(key)[["mae", "naive", "bias", "coverage"]].mean()
    scores["ratio"] = (scores["mae"] + 1e-6) / (scores["naive"] + 1e-6)
    rows = scores.assign(points=points.groupby(key).size()).reset_index().to_dict("records")
    return [{str(name): value for name, value in row.items() if not pd.isna(value)} for row in rows]


def drift(table: Table) -> Records:
    """How far the mean of the last week, or of 7 steps, is from the mean before it, in deviations."""
    values = pd.DataFrame(table.values, columns=list(table.schema.columns)).drop(
        columns=list(table.schema.categories)
    )
    groups = table.group_of_row
    recent = np.arange(len(values)) >= table.ends[groups] - max(
        7, table.schema.clock.steps(7 * DAY) * (not table.schema.clock.numeric)
    )
    before = values[~recent].groupby(groups[~recent])
    shifts = (
        (
            (values[recent].groupby(groups[recent]).mean() - before.mean())
            / before.std().replace(0, np.nan)
        )
        .mean()
        .dropna()
    )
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


def _experiment(job: Job) -> Experiment:
    name = job.registry.name
    return Experiment(
        job.project,
        f"{name} monitoring",
        f"Realised error of {name}'s issued forecasts, a step for each forecast.",
    )


def record(job: Job, health: Health, table: Table) -> None:
    """One run holds the whole curve, and the latest breakdown as an artifact."""
    experiment = _experiment(job)
    with lock(job.project, f"model-{job.registry.name}"):
        runs = experiment.runs()
        log = RunLog(
            job.project, runs[0].info.run_id if runs else experiment.create("realised error", {})
        )
        log.client.set_terminated(log.id)
        tags = log.run.data.tags
        if "last_row" in tags and pd.Timestamp(tags["last_row"]) > table.last_row:
            return  # a backfill does not describe the present
        step = int(tags.get("step", -1)) + (tags.get("last_row") != table.last_row.isoformat())
        newest = {
            key: value
            for night in health.by_origin[-1:]
            for key, value in night.items()
            if key in ("mae", "bias", "coverage", "ratio")
        }
        log.metrics(
            newest | {"drift": max((abs(each["shift"]) for each in health.drift), default=0)}, step
        )
        log.write("health.json", json.dumps(asdict(health), indent=1))
        log.describe("\n\n".join(health.alerts) or "No alerts.")
        log.tag("step", str(step))
        log.tag("last_row", table.last_row.isoformat())


def last_recorded(job: Job) -> Health | None:
    runs = [run for run in _experiment(job).runs() if "last_row" in run.data.tags]
    return (
        Health(**json.loads(RunLog(job.project, runs[0].info.run_id).read("health.json")))
        if runs
        else None
    )
