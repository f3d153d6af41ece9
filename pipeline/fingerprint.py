"""Names a night's work by everything that decides its result: data, settings and code."""

import ast
import hashlib
import json
from functools import cache
from pathlib import Path

from informer.table import Table
from pipeline import snapshot
from pipeline.params import Params
from pipeline.project import PACKAGE

STAGES = ("validate", "normalize", "window", "train", "evaluate")


@cache
def _imports(path: Path) -> list[Path]:
    """This project's modules that `path` imports at its top level."""
    names = []
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    own = (name for name in names if name.startswith(("informer.", "pipeline.")))
    return [
        file for name in own if (file := PACKAGE.parent / f"{name.replace('.', '/')}.py").exists()
    ]


def stage_code(stage: str) -> str:
    """A hash of the stage's module and all that it imports."""
    reached = [PACKAGE / "stages" / f"{stage}.py"]
    for path in reached:
        reached += [other for other in dict.fromkeys(_imports(path)) if other not in reached]
    return short_hash(b"".join(path.read_bytes() for path in sorted(reached)))


def code() -> str:
    return short_hash("".join(map(stage_code, STAGES)).encode())


def fingerprint(name: str, table: Table, params: Params) -> str:
    facts = [
        name,
        snapshot.digest(table),
        repr(table.schema),
        repr(params.candidates()),
        repr(params.gate),
        code(),
    ]
    return short_hash(json.dumps(facts).encode())


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
