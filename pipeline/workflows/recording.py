"""Keeps what became of a retraining or a forecast, so that `status` and the report can tell it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from pipeline.errors import explained
from pipeline.jobs.job import Job
from pipeline.reporting import report
from pipeline.sources.addresses import without_secrets
from pipeline.storage import attempts
from pipeline.storage.attempts import Attempt, Notes, State, Task
from pipeline.workflows.tonight import Tonight


@dataclass
class Record:
    job: Job
    attempt: Attempt
    counts: bool  # a past night says nothing of the present, and a mistyped path is no job

    def start(self, tonight: Tonight, *, past: bool) -> None:
        self.job, self.counts = tonight.job, not (past or tonight.job.moved)
        self.attempt.last_row = tonight.table.schema.clock.show(tonight.table.last_time)
        self.attempt.alerts = tonight.alerts
        self.attempt.notes = Notes(set_aside=tonight.set_aside, warnings=tonight.warnings)
        self.save(State.UNFINISHED)

    def save(self, state: State, error: str = "") -> None:
        self.attempt.state, self.attempt.error = state, error
        if self.counts:
            attempts.save(self.job.project, self.job.name, self.attempt)


@contextmanager
def recorded(job: Job, task: Task, night: str | None = None) -> Iterator[Record]:
    """Records a failure, and writes it into the report. A DAG's later task goes on with its `night`."""
    attempt = Attempt(task=task, source=job.source.identity, as_of=job.params.as_of)
    record = Record(job, attempt, bool(job.key or not job.new) and not (job.backfill or job.moved))
    if night:
        earlier = job.attempts().get(task)
        record = Record(job, earlier or attempt, bool(earlier and earlier.night == night))
    try:
        yield record
    except BaseException as error:
        with suppress(Exception):  # the first failure is the one to tell
            record.save(State.FAILED, _message(error))
            if record.counts:
                report.publish_failure(record.job)
        raise


def _message(error: BaseException) -> str:
    if not isinstance(error, Exception):
        return "It was stopped."
    known = explained(error)
    return without_secrets(str(known)) if known else f"Its log has the {type(error).__name__}."
