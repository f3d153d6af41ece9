"""What an operator does to a job and its champion."""

import logging

import pandas as pd

from informer.errors import InformerError
from pipeline.jobs.job import Job
from pipeline.registry.decision import Decision, latest
from pipeline.registry.models import Version
from pipeline.reporting import summary
from pipeline.workflows import commands, morning

logger = logging.getLogger(__name__)


def promote(job: Job, version: Version, force: bool, reason: str) -> None:
    promotion = job.promotion
    if force:
        decision = promotion.force(version, reason)
    else:
        table = promotion.versions.table_of(_with_newest_snapshot(job, version))
        decision = promotion.decide_by_hand(version, table, job.params.gate)
    commands.tell(job, decision)
    morning.refresh_report(job)


def _with_newest_snapshot(job: Job, version: Version) -> Version:
    """`version` itself if it is new and no older than the log; or else the last night's."""
    log = job.registry.decisions()
    decided = any(entry.version == version.number for entry in log)
    if not log or (not decided and version.last_row >= pd.Timestamp(latest(log).last_row)):
        return version
    return job.promotion.last_nights_version() or version


def roll_back(job: Job, reason: str) -> None:
    _tell(job, job.promotion.roll_back(reason))


def release(job: Job) -> None:
    _tell(job, job.promotion.release())


def _tell(job: Job, decision: Decision) -> None:
    logger.info(summary.decided(job.name, decision, decision.champion))
    morning.refresh_report(job)


def retire(job: Job, undo: bool) -> None:
    if undo and not job.definition.retired:
        raise InformerError(f"{job.name} is not retired.")
    job.save(retired=not undo)
    if undo:
        logger.info(f"{job.name} trains and forecasts again.")
    else:
        logger.info(
            f"{job.name} is retired: it no longer trains or forecasts, and its versions, decisions "
            f"and forecasts stay. `informer retire {job.name} --undo` brings it back."
        )
