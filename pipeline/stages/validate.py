"""Stops the run on data that would corrupt a model. Its report is written either way."""

import json

from pipeline import snapshot
from pipeline.checks import Expected
from pipeline.params import Params
from pipeline.project import Project
from pipeline.stages import EXPECTED, SNAPSHOT, VALIDATION
from pipeline.validation import print_warnings, require_passed, validate


def run(project: Project, params: Params) -> None:
    expected = Expected(**json.loads(EXPECTED.read_text()))
    table = snapshot.load(SNAPSHOT)
    findings = validate(table, params.settings.window.pred_len, expected, VALIDATION)
    print_warnings(findings)
    require_passed(findings)
