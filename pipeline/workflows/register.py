"""Adds an evaluated run's model to the registry."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

from informer.errors import InformerError
from pipeline.errors import PassingFault
from pipeline.jobs.job import Job
from pipeline.params import Params
from pipeline.registry.models import Version
from pipeline.registry.runs import RunLog
from pipeline.sources.source import Source
from pipeline.storage.layout import EVALUATED_RUN, PARAMS, SNAPSHOT
from pipeline.storage.locks import model_lock
from pipeline.storage.workspace import Workspace, cache_of

VERSION_TAGS = ("fingerprint", "code", "method", "last_row", "seen_until")


def run_in(folder: Path) -> str:
    if not (folder / EVALUATED_RUN).exists():
        raise InformerError(
            "There is no run to promote; make one with `dvc repro`, or pass --version or --run."
        )
    return (folder / EVALUATED_RUN).read_text()


def register(job: Job, workspace: Workspace, run: str, model_tags: dict[str, str]) -> Version:
    """Once for each fingerprint, and only after the snapshot is safe in the store."""
    tags, registry = RunLog(job.project, run).run.data.tags, job.registry
    with model_lock(job.project, registry.name):
        version = next(iter(registry.versions(fingerprint=tags["fingerprint"])), None)
        if version is None:
            workspace.push_snapshot()
            digest = json.loads((workspace.folder / SNAPSHOT / "table.json").read_text())["digest"]
            own = {key: tags[key] for key in VERSION_TAGS} | {"snapshot": digest}
            version = registry.add(tags["model"], run, own, model_tags)
        registry.point("challenger", registry.versions()[-1].number)
    return version


def register_by_hand(job: Job, run: str | None) -> tuple[Job, Version]:
    """The given run, or the one that `dvc repro` or `dvc exp run` last made."""
    project = job.project
    log = RunLog(project, run or run_in(project.root))
    if "model" not in log.run.data.tags:
        raise InformerError(
            f"Run {log.id} has no model; name one whose evaluate stage has finished."
        )
    workspace = Workspace(project, project.state / "work" / "by-hand" / log.id)
    workspace.restore(log.read, cache=cache_of(project))
    try:
        params = Params.load(workspace.folder / PARAMS)
        source = Source.named(project, params.source)
        if "data.source" in job.overrides and source.shown != job.source.shown:
            raise InformerError(
                f"That run was made from {source.shown}, not {job.source.shown}; run `dvc repro` "
                "for it first."
            )
        name = job.params.name or log.run.data.tags["model_name"]
        job = job.updated({"data.source": params.source, "data.name": name})
        try:
            workspace.checkout_snapshot()
        except PassingFault:  # a night's snapshot is in the store, not in the project's cache
            workspace.pull_snapshot()
        tags = {} if job.registry.record() else replace(job, params=params).model_tags()
        return job, register(job, workspace, log.id, tags)
    finally:
        shutil.rmtree(workspace.folder)
