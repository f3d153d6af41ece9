"""Writes the graph's inputs: the clean table, what is expected of it, and the stages' code hashes."""

import json
from dataclasses import asdict
from pathlib import Path

import yaml

from informer.data import Table
from informer.errors import InformerError
from pipeline.params import Params
from pipeline.project import Project
from pipeline.provenance.fingerprint import STAGES, stage_code
from pipeline.quality.rules import Expected
from pipeline.sources import addresses
from pipeline.sources.source import Source
from pipeline.stages.watching import watch
from pipeline.storage import snapshots
from pipeline.storage.layout import CODE, DATA_SETTINGS, EXPECTED, SNAPSHOT


def run(project: Project, params: Params) -> None:
    source = Source.named(project, params.source)
    _require_no_secret_in_lock(source)
    table = source.read(params.settings.data, params.as_of)
    write(Path(), table.history(), Expected(), params)
    watch(source, params)


def write(folder: Path, table: Table, expected: Expected, params: Params) -> None:
    snapshots.save(table, folder / SNAPSHOT)
    (folder / EXPECTED).write_text(json.dumps(asdict(expected)))
    (folder / CODE).mkdir(exist_ok=True)
    for stage in STAGES:
        (folder / CODE / stage).write_text(stage_code(stage, params))
    public = params.tree["data"] | {"source": addresses.identity(params.source)}
    (folder / DATA_SETTINGS).write_text(json.dumps(public, indent=1, default=str))


def _require_no_secret_in_lock(source: Source) -> None:
    """DVC copies the params that a stage watches into dvc.lock and its run cache."""
    if not any(link.has_credentials() for link in addresses.links(source.address)):
        return
    for name, stage in yaml.safe_load(Path("dvc.yaml").read_bytes())["stages"].items():
        if any(key in stage.get("params", []) for key in ("data", "data.source")):
            raise InformerError(
                f"The stage {name} of dvc.yaml watches data.source, so DVC would store its secret; "
                "write ${NAME} for the secret and set that environment variable, or take dvc.yaml "
                "from a new `informer init`."
            )
