"""Brings monitoring and the report up to date, after a night or an operator's command."""

import logging
from pathlib import Path

from informer.data import Table
from informer.errors import InformerError
from pipeline.errors import explained
from pipeline.jobs.job import Job
from pipeline.reporting import health_log, monitoring, report, summary
from pipeline.sources.addresses import without_secrets
from pipeline.storage.attempts import Task
from pipeline.workflows import issuing
from pipeline.workflows import tonight as reading
from pipeline.workflows.tonight import Tonight

logger = logging.getLogger(__name__)


def close(tonight: Tonight, table: Table) -> tuple[list[str], str | None]:
    """Scores earlier forecasts and writes the report. Returns the alerts, and the night's page."""
    job = tonight.job
    health = monitoring.assess(job, table.history())
    if health.overall:
        logger.info(summary.realised(health.overall))
    alerts, link = list(health.alerts), None
    if not tonight.is_superseded():
        health_log.record(job, health, table)
        alerts += summary.alerts(job.attempts())
        link = report.publish(job, report.render(job, table, health))
    elif not job.promotion.is_past(job.cut_off(table.schema.clock)):
        link = report.publish(job, _page(_as_last_forecast(job)))
    for alert in alerts:
        logger.info(f"Alert: {alert}")
    return alerts, link


def refresh_report(job: Job) -> None:
    """After the champion or the hold has changed, with no forecast."""
    report.keep(job, _page(_as_last_forecast(job)))


def write_report(job: Job, out: Path | None) -> None:
    page = _page(job if job.params.as_of else _as_last_forecast(job), assess=True)
    report.write(out or report.path_for(job), page)


def _as_last_forecast(job: Job) -> Job:
    attempt = job.attempts().get(Task.FORECAST)
    return job.updated({"data.as_of": attempt.as_of}) if attempt else job


def _page(job: Job, assess: bool = False) -> str:
    """With what monitoring last found or, with `assess`, finds now. The source may be unreadable."""
    try:
        table = issuing.champions_table(reading.read_for_forecast(job))
    except (InformerError, OSError) as error:
        problem = f"No forecast can be made now. {without_secrets(str(explained(error)))}"
        return report.render(job, None, health_log.latest(job), problem)
    health = monitoring.assess(job, table.history()) if assess else health_log.latest(job)
    return report.render(job, table, health)
