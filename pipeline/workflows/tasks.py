"""The DAGs' tasks. What one returns is its last line of output, which Airflow hands to the next."""

import logging

from informer.errors import InformerError
from pipeline.jobs.job import Job
from pipeline.promotion.decisions import Promotion
from pipeline.reporting import monitoring, report
from pipeline.workflows import commands, issuing
from pipeline.workflows.night import Night

logger = logging.getLogger(__name__)

Result = dict[str, str | None]


def run_task(job: Job, name: str, night: str | None) -> Result:
    """`night` is what the snapshot returned, for the tasks that follow it."""
    alone = {"snapshot": snapshot, "forecast": forecast, "monitor": monitor}
    result = later_step(job, name, night) if night else alone[name](job)
    return {"as_of": job.params.as_of, **result}


def snapshot(job: Job) -> Result:
    night, table = commands.begin(job)
    if (past := night.is_past(table)) or night.decision():
        logger.info(commands.PAST if past else commands.UNCHANGED)
        if alerts := monitoring.stale_alert(job, table):
            raise InformerError(*alerts)
        return {}
    with night.exclusive():
        night.snapshot(table)
        night.workspace.hand_over()
    return {"night": f"{night.job.registry.name}/{night.fingerprint}"}


def later_step(job: Job, name: str, night: str) -> Result:
    model, fingerprint = night.split("/")
    job = job.updated({"data.name": model})
    if decision := Night(job, fingerprint, Promotion(job.registry)).step(name):
        commands.tell(job, decision)
    return {"link": job.registry.runs.link(fingerprint)}


def forecast(job: Job) -> Result:
    job = job.existing()
    issued, table = issuing.issue(job, Promotion(job.registry))
    logger.info(f"Forecast, by version {issued.frame['version'][0]}: {issued.address}")
    job.require_not_ended(table)
    return {"forecast": issued.address}


def monitor(job: Job) -> Result:
    job = job.existing()
    promotion, table = commands.champions_view(job)
    health = commands.monitor(job, table)
    link = report.publish(job, promotion, table, health)
    if health.alerts:
        raise InformerError(" ".join(health.alerts))
    return {"link": link}
