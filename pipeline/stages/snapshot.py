"""Writes the graph's inputs: the clean table, what is expected of it, and the stages' code hashes."""

import json
from dataclasses import asdict
from pathlib import Path

from informer.table import Table
from pipeline import snapshot
from pipeline.checks import Expected
from pipeline.fingerprint import STAGES, stage_code
from pipeline.params import Params
from pipeline.project import Project
from pipeline.sources import Source
from pipeline.stages import CODE, EXPECTED, SNAPSHOT


def run(project: Project, params: Params) -> None:
    table = Source.named(project, params.source).read(params.settings.data, params.as_of)
    write(Path(), table.history(), Expected())


def write(folder: Path, table: Table, expected: Expected) -> None:
    snapshot.save(table, folder / SNAPSHOT)
    (folder / EXPECTED).write_text(json.dumps(asdict(expected)))
    (folder / CODE).mkdir(exist_ok=True)
    for stage in STAGES:
        (folder / CODE / stage).write_text(stage_code(stage))
