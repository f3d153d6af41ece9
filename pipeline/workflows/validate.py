"""`informer validate`: how a source is understood, and what the checks find. It needs no registry."""

import logging
from pathlib import Path
from typing import Any

from informer.data import require_rows
from informer.errors import InformerError
from pipeline.project import Project
from pipeline.quality.expectations import print_warnings, require_passed, validate
from pipeline.quality.rules import Expected
from pipeline.sources.source import Source
from pipeline.storage.export import export

logger = logging.getLogger(__name__)


def inspect(overrides: dict[str, Any], out: Path | None) -> None:
    project = Project.find()
    params = project.params().updated(overrides)
    source, pred_len = Source.named(project, params.source), params.settings.window.pred_len
    if out and str(out.resolve()) == source.address:
        raise InformerError(
            f"--out would overwrite the source {source.shown}; choose another file."
        )
    table = source.read(params.settings.data, params.as_of)
    logger.info(f"Read {source.shown}: {table.describe()}")
    if out:
        export(table.to_frame(), out)
        logger.info(f"The clean table is in {out}.")
    require_rows(table, pred_len)
    findings = validate(table, pred_len, Expected())
    print_warnings(findings)
    require_passed(findings)
    logger.info(f"Validation passed: {len(findings)} rules.")
