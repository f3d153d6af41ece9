"""The cut-off of a scheduled night."""

from dataclasses import replace
from typing import Any

import pandas as pd

from informer.data import DAY, Table
from informer.errors import InformerError
from informer.reading import moment
from pipeline.jobs.job import OWN_KEYS, Job
from pipeline.jobs.lookup import Jobs, lookup
from pipeline.project import Project
from pipeline.registry.decision import latest
from pipeline.registry.runs import Experiment

ONE_DAY = pd.Timedelta(days=1)


def for_dag(
    project: Project,
    key: str,
    at: str,
    as_of: str | None,
    overrides: dict[str, Any],
    name: str | None = None,
) -> Job:
    """The job of an entry, for the run that Airflow dates `at`. An earlier task may have named it."""
    given = {each: overrides[each] for each in overrides if each not in OWN_KEYS}

    def search(jobs: Jobs) -> Job:
        job = jobs.of_entry(key, given)
        if name in (None, job.name):
            return job
        if name in jobs.defined:
            return jobs.find(given | {"data.name": name})
        return replace(job, name=name, stem=None, new=True)

    job, nightly = lookup(project, search), project.params().nightly
    instant = pd.Timestamp(at).tz_convert(nightly.timezone)
    if not as_of and (reveal_from := nightly.dataset(key).reveal_from):
        first = Experiment(project, "schedule").remember(f"first_night.{key}", str(instant.date()))
        nights = instant.date() - pd.Timestamp(first).date()
        as_of = (moment(reveal_from, None, numeric=False) + nights).isoformat()
    return job.updated({"data.as_of": as_of or instant.isoformat()})


def as_far_as_revealed(job: Job) -> Job:
    """A command sees no more of a revealed source than the job's schedule has shown."""
    if not job.definition.revealed or job.params.as_of:
        return job
    reveal_from = job.entry.reveal_from if job.entry else None
    cut_off = moment(reveal_from or "1970-01-01", None, numeric=False)
    if last_row := latest(job.registry.decisions()).last_row:
        cut_off += ONE_DAY * ((pd.Timestamp(last_row) - cut_off) // ONE_DAY + 1)
    return job.updated({"data.as_of": cut_off.isoformat()})


def require_not_ended(job: Job, table: Table) -> None:
    clock = table.schema.clock
    now = job.cut_off(clock) if job.definition.revealed else None
    if now and (now - table.last_row).total_seconds() > DAY + clock.seconds:
        raise InformerError(
            f"{job.source.shown} ends at {clock.show(table.last_time)}, and every day of it has "
            f"been revealed; stop its nights with `informer retire {job.name}`."
        )
