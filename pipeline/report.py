"""The morning report: one HTML file with everything in it, so that it works offline."""

import csv
import json
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from informer.table import Table
from pipeline.export import write_whole
from pipeline.forecasts import ForecastStore, quantile_columns
from pipeline.job import Job
from pipeline.monitoring import Health
from pipeline.promotion import Promotion
from pipeline.tracking import RunLog

MOST_POINTS = 500_000  # in the series picker; the forecast file has all series


def path_for(job: Job) -> Path:
    return job.project.root / "reports" / f"{job.registry.name}.html"


def publish(job: Job, promotion: Promotion, table: Table, health: Health) -> str | None:
    """Writes the report, and attaches it to the newest night's run. Returns that run's page."""
    if promotion.is_past(job.cut_off(table.schema.clock)):
        return None
    write_whole(path_for(job), render(job, promotion, table, health).encode())
    log = RunLog(job.project, job.registry.versions()[-1].run)
    log.write("report.html", path_for(job).read_text("utf-8"))
    print(f"Report: {path_for(job)}")
    return log.link


def render(job: Job, promotion: Promotion, table: Table, health: Health) -> str:
    registry, clock = job.registry, table.schema.clock
    with promotion.locked() as decisions:
        newest = registry.versions()[-1]
    log, summary = RunLog(job.project, newest.run), registry.summary(newest)
    issued = ForecastStore(job.project, registry.name).history(1, table.last_time)
    checks = json.loads(log.read("validation/checks.json"))
    by_lead = list(csv.DictReader(log.read("evaluation/by_lead.csv").decode().splitlines()))

    problems = health.alerts + summary["flags"] + registry.runs.failure_since(newest.run)
    if decisions[-1].held:
        problems.append(
            "Automatic promotion is held. Run `informer release` once the cause is settled."
        )
    loader = jinja2.PackageLoader("pipeline", "page")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return pages.get_template("report.html").render(
        name=registry.name,
        last_row=clock.show(table.last_time),
        problems=problems,
        warnings=[check for check in checks if check["outcome"] != "passed"],
        checks=checks,
        champion=registry.version(decisions[-1].champion or newest.number),
        decisions=[
            vars(each) | {"night": clock.show(pd.Timestamp(each.last_row))}
            for each in decisions[::-1][:100]
        ],
        stamp=issued[0].frame.iloc[0] if issued else None,
        newest=newest,
        summary=summary,
        candidates=registry.runs.candidates(newest.run),
        health=health,
        limits=job.params.monitor,
        worst=sorted(health.by_series, key=lambda row: -row["ratio"])[:10],
        charts={
            "dated": not clock.numeric,
            "series": _series(issued[0].frame, table) if issued else [],
            "byOrigin": [row | {"x": _x(row["origin"], table)} for row in health.by_origin],
            "byLead": by_lead,
            "realisedByLead": health.by_lead,
        },
    )


def _x(shown: str, table: Table) -> float:
    return float(shown) if table.schema.clock.numeric else _axis(pd.DatetimeIndex([shown]))[0]


def _axis(times: pd.Index) -> list[float]:
    """Plain numbers, or milliseconds by the data's own wall clock."""
    if isinstance(times, pd.DatetimeIndex):
        times = pd.Index(times.tz_localize(None).to_numpy("M8[ms]").astype(np.int64))
    return list(times.tolist())


def _rounded(values: np.ndarray) -> list[float | None]:
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values.tolist()]


def _series(frame: pd.DataFrame, table: Table) -> list[dict[str, Any]]:
    """Each series' recent actuals and its forecast. Series on the same times share their axes."""
    targets, places = len(table.schema.targets), {name: i for i, name in enumerate(table.series)}
    pred_len = int(frame.groupby("series").size().max())
    recent, bands = max(3 * pred_len, 48), quantile_columns(frame)
    shown: list[dict[str, Any]] = []
    before = None
    for name, rows in frame.groupby("series", sort=False):
        if name not in places or len(shown) * (recent + 3 * pred_len) > MOST_POINTS:
            continue
        group, column = divmod(places[str(name)], targets)
        past = slice(max(table.starts[group], table.ends[group] - recent), table.ends[group])
        series: dict[str, Any] = {
            "name": name,
            "actual": _rounded(table.values[past, column]),
            "forecast": _rounded(rows["forecast"].to_numpy()),
        }
        if len(bands) > 1:
            series |= {
                "band": f"{bands[0]} to {bands[-1]}",
                "low": _rounded(rows[bands[0]].to_numpy()),
                "high": _rounded(rows[bands[-1]].to_numpy()),
            }
        if group != before:
            series |= {
                "past": _axis(table.schema.clock.shown(table.times[past])),
                "ahead": _axis(pd.Index(rows["time"])),
            }
        shown.append(series)
        before = group
    return shown
