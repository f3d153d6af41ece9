"""The morning report: one HTML file with everything in it, so that it works offline."""

import csv
import json
import logging
from pathlib import Path
from typing import Any

import pandas as pd

from informer.data import Table
from informer.evaluation import quantile_levels
from pipeline.jobs.job import Job
from pipeline.promotion.decisions import Promotion
from pipeline.registry.runs import RunLog
from pipeline.reporting import pages
from pipeline.reporting.monitoring import Health
from pipeline.storage.export import write_whole
from pipeline.storage.forecasts import ForecastStore

logger = logging.getLogger(__name__)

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
    logger.info(f"Report: {path_for(job)}")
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
    return pages.render(
        "report.html",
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
            "methods": list(summary["scores"]),
            "realisedByLead": health.by_lead,
        },
    )


def _x(shown: str, table: Table) -> float:
    return float(shown) if table.schema.clock.numeric else pages.axis(pd.DatetimeIndex([shown]))[0]


def _series(frame: pd.DataFrame, table: Table) -> list[dict[str, Any]]:
    """Each series' recent actuals and its forecast. Series on the same times share their axes."""
    targets, places = len(table.schema.targets), {name: i for i, name in enumerate(table.series)}
    pred_len = int(frame.groupby("series").size().max())
    recent, bands = max(3 * pred_len, 48), list(quantile_levels(frame))
    shown: list[dict[str, Any]] = []
    before = None
    for name, rows in frame.groupby("series", sort=False):
        if name not in places or len(shown) * (recent + 3 * pred_len) > MOST_POINTS:
            continue
        group, column = divmod(places[str(name)], targets)
        past = slice(max(table.starts[group], table.ends[group] - recent), table.ends[group])
        series: dict[str, Any] = {
            "name": name,
            "actual": pages.rounded(table.values[past, column]),
            "forecast": pages.rounded(rows["forecast"].to_numpy()),
        }
        if len(bands) > 1:
            series |= {
                "band": f"{bands[0]} to {bands[-1]}",
                "low": pages.rounded(rows[bands[0]].to_numpy()),
                "high": pages.rounded(rows[bands[-1]].to_numpy()),
            }
        if group != before:
            series |= {
                "past": pages.axis(table.schema.clock.shown(table.times[past])),
                "ahead": pages.axis(pd.Index(rows["time"])),
            }
        shown.append(series)
        before = group
    return shown
