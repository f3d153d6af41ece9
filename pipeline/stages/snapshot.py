"""Writes the graph's inputs: the clean table, what is expected of it, and the stages' code hashes."""

import json
from dataclasses import asdict
from pathlib import Path

from informer.data import Table
from pipeline.params import Params
from pipeline.project import Project
from pipeline.provenance.fingerprint import STAGES, stage_code
from pipeline.quality.rules import Expected
from pipeline.sources.source import Source
from pipeline.storage import snapshots
from pipeline.storage.layout import CODE, EXPECTED, SNAPSHOT


def run(project: Project, params: Params) -> None:
    table = Source.named(project, params.source).read(params.settings.data, params.as_of)
    write(Path(), table.history(), Expected(), params)


def write(folder: Path, table: Table, expected: Expected, params: Params) -> None:
    snapshots.save(table, folder / SNAPSHOT)
    (folder / EXPECTED).write_text(json.dumps(asdict(expected)))
    (folder / CODE).mkdir(exist_ok=True)
    for stage in STAGES:
        (folder / CODE / stage).write_text(stage_code(stage, params))
