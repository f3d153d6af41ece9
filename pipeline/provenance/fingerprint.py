"""Names a night's work by everything that decides its result: data, settings and code."""

import hashlib
import json
import logging
from collections.abc import Iterable
from pathlib import Path

from informer.data import Table
from pipeline.params import Params
from pipeline.project import PACKAGE
from pipeline.provenance.imports import reached_from
from pipeline.provenance.user_code import UserCode
from pipeline.storage import snapshots

logger = logging.getLogger(__name__)

STAGES = ("validate", "normalize", "window", "train", "evaluate")
# What a stage runs by its path, where no import statement shows it.
ALSO_RUNS = {"evaluate": ["pipeline.registry.pyfunc"]}


def stage_files(stage: str, params: Params) -> list[Path]:
    """The modules of `pipeline` that the stage can reach, all of `informer`, and the user's methods.

    `informer` counts whole, since it imports its methods by name.
    """
    root = PACKAGE.parent
    modules = [f"pipeline.stages.{stage}", *ALSO_RUNS.get(stage, [])]
    files = reached_from(modules, root, lambda package: package == "pipeline").files
    files += sorted((root / "informer").rglob("*.py"))
    for settings in params.candidates().values():
        files += [file for user_code in UserCode.all_of(settings) for file in user_code.files]
    return files


def stage_code(stage: str, params: Params) -> str:
    return _hash_files(stage_files(stage, params))


def code(params: Params) -> str:
    """A hash of all the code that the stages run."""
    return _hash_files(
        dict.fromkeys(file for stage in STAGES for file in stage_files(stage, params))
    )


def fingerprint(name: str, table: Table, params: Params) -> str:
    facts = [
        name,
        snapshots.digest(table),
        table.schema.to_json(),
        {name: settings.to_groups() for name, settings in params.candidates().items()},
        params.gate.model_dump(),
        code(params),
    ]
    return short_hash(json.dumps(facts).encode())


def _hash_files(files: Iterable[Path]) -> str:
    """By name and content, and not by folder, so that every worker's copy gives the same."""
    return short_hash(b"\0".join(file.name.encode() + b"\0" + file.read_bytes() for file in files))


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
