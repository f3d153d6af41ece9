"""What the nightly commands do, put together from their parts. `cli` only reads the command line."""

import logging
import sys
from contextlib import suppress
from pathlib import Path

from informer.data import Table
from informer.errors import InformerError
from pipeline.jobs.job import Job
from pipeline.promotion.decisions import Promotion
from pipeline.registry.models import Decision
from pipeline.reporting import health_log, monitoring, report, summary
from pipeline.storage.export import as_csv, export, write_whole
from pipeline.storage.forecasts import STAMP
from pipeline.workflows import issuing
from pipeline.workflows.night import Night
from pipeline.workflows.register import register_by_hand

logger = logging.getLogger(__name__)

PAST = "This night is in the past, so nothing is trained and the champion stays as it is."
UNCHANGED = "The data, settings and code are unchanged, so nothing is trained."


def begin(job: Job) -> tuple[Night, Table]:
    given, job = job.overrides, job.resumed()
    if inherited := [f"{key}={value}" for key, value in job.kept.items() if key not in given]:
        logger.info(f"Kept from this source's last run: {', '.join(inherited)}")
    table = job.source.read(job.params.settings.data, job.params.as_of)
    logger.info(f"Read {job.source.shown}: {table.describe()}")
    job.require_not_ended(table)
    return Night.of(job.named(table), table), table


def retrain(night: Night, table: Table, accept: str | None = None) -> None:
    if night.is_past(table):
        logger.info(PAST)
        return
    if accept:
        night.accept(table, accept)
    if decision := night.decision():
        logger.info(UNCHANGED)
        night.clean_up()
    tell(night.job, decision or night.run(table))


def tell(job: Job, decision: Decision) -> None:
    if decision.version:
        logger.info(summary.scores(job.registry.summary(job.registry.version(decision.version))))
    logger.info(summary.decided(job.registry.name, decision))


def run(job: Job, accept: str | None) -> None:
    """A failed retraining still leaves tonight's forecast to the champion, if its input is good."""
    try:
        night, table = begin(job)
        job = night.job
        retrain(night, table, accept)
    except Exception:
        with suppress(Exception):  # the first failure is the one to tell
            forecast(job.existing())
        raise
    promotion = night.promotion
    issued, table = issuing.issue(job, promotion, table)
    logger.info(f"Forecast: {issued.address}")
    report.publish(job, promotion, table, monitor(job, table))


def forecast(job: Job, out: Path | None = None) -> None:
    issued, _ = issuing.issue(job, Promotion(job.registry))
    if out:
        export(issued.frame.drop(columns=STAMP), out)
    logger.info(f"Forecast: {out or issued.address}")


def forecast_with(job: Job, uri: str, out: Path | None) -> None:
    """Any model's forecast. It is not issued."""
    from pipeline.quality.rules import Expected
    from pipeline.registry.serving import load_model

    model = load_model(job.project, uri)
    frame = issuing.checked_forecast(
        model, issuing.read_for(job, model.schema, model.settings), Expected()
    )
    if out:
        export(frame, out)
        logger.info(f"Forecast: {out}")
    else:
        sys.stdout.write(as_csv(frame))


def champions_view(job: Job) -> tuple[Promotion, Table]:
    promotion = Promotion(job.registry)
    return promotion, issuing.read_for(
        job, *promotion.versions.reading(issuing.champion_for(job, promotion))
    )


def monitor(job: Job, table: Table) -> monitoring.Health:
    health = monitoring.assess(job, table.history())
    health_log.record(job, health, table)
    if health.overall:
        logger.info(summary.realised(health.overall))
    for alert in health.alerts:
        logger.info(f"Alert: {alert}")
    return health


def write_report(job: Job, out: Path | None) -> None:
    promotion, table = champions_view(job)
    page = report.render(job, promotion, table, monitoring.assess(job, table.history()))
    write_whole(out or report.path_for(job), page.encode())
    logger.info(f"Report: {out or report.path_for(job)}")


def promote(job: Job, number: int | None, run: str | None, force: bool, reason: str) -> None:
    if number is not None and run:
        raise InformerError("Give --version or --run, not both.")
    if number is None:
        job, version = register_by_hand(job, run)
    else:
        job = job.existing()
        version = job.registry.version(number)
    promotion = Promotion(job.registry)
    if force:
        tell(job, promotion.force(version, reason))
        return
    newest = max(job.registry.versions(), key=lambda each: (each.last_row, each == version))
    tell(
        job,
        promotion.decide(
            version, promotion.versions.table_of(newest), job.params.gate, by_hand=True
        ),
    )
