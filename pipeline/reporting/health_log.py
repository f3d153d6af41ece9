"""Keeps what `monitoring` finds in MLflow, as one run with a step for each forecast."""

import json
from dataclasses import asdict

import pandas as pd

from informer.data import Table
from pipeline.jobs.job import Job
from pipeline.registry.runs import Experiment, RunLog
from pipeline.reporting.monitoring import Health
from pipeline.storage.locks import model_lock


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
    with model_lock(job.project, job.registry.name):
        runs = experiment.runs()
        log = RunLog(
            job.project, runs[0].info.run_id if runs else experiment.create("realised error", {})
        )
        log.finish()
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


def latest(job: Job) -> Health | None:
    runs = [run for run in _experiment(job).runs() if "last_row" in run.data.tags]
    return (
        Health(**json.loads(RunLog(job.project, runs[0].info.run_id).read("health.json")))
        if runs
        else None
    )
