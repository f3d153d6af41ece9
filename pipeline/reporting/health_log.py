"""Keeps what `monitoring` finds in MLflow, as one run with a step for each forecast."""

import json
from contextlib import suppress
from dataclasses import asdict

from informer.data import Table
from pipeline.errors import LostFiles
from pipeline.jobs.job import Job
from pipeline.registry.runs import Experiment, RunLog
from pipeline.reporting.monitoring import Health
from pipeline.storage.locks import model_lock


def _experiment(job: Job) -> Experiment:
    name = job.name
    return Experiment(
        job.project,
        f"{name} monitoring",
        f"Realised error of {name}'s issued forecasts, a step for each forecast.",
    )


def _run(job: Job) -> RunLog:
    experiment = _experiment(job)
    runs = experiment.runs()
    run = runs[0].info.run_id if runs else experiment.create("realised error", {})
    log = RunLog(job.project, run)
    log.finish()
    return log


def keep_report(job: Job, page: str) -> None:
    """The one place where workers that share no disk leave today's report."""
    with model_lock(job.project, job.name):
        _run(job).write("report.html", page)


def record(job: Job, health: Health, table: Table) -> None:
    """One run holds the whole curve, and the latest breakdown as an artifact."""
    with model_lock(job.project, job.name):
        log = _run(job)
        tags = log.run.data.tags
        step = int(tags.get("step", -1))
        if tags.get("last_row") != table.last_row.isoformat():
            step += 1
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


def latest(job: Job) -> Health | None:
    runs = [run for run in _experiment(job).runs() if "last_row" in run.data.tags]
    for run in runs[:1]:
        with suppress(LostFiles):
            return Health(**json.loads(RunLog(job.project, run.info.run_id).read("health.json")))
    return None
