"""A change to any code that a stage runs must start a new night."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.params import Params
from pipeline.provenance import fingerprint
from pipeline.provenance.imports import reached_from

REPOSITORY = Path(__file__).parents[1]
STAGES = set(fingerprint.STAGES)
LIST_MODULES = """
import sys
from pipeline.project import Project
from pipeline.stages import run_stage
run_stage(sys.argv[1], Project.find())
ours = [each for name, each in sys.modules.items() if name.split(".")[0] in ("informer", "pipeline")]
print(*(each.__file__ for each in ours), sep="\\n", file=open("modules.txt", "w"))
"""


@pytest.mark.parametrize(
    ("module", "stages"),
    [
        ("informer/nn/attention.py", STAGES),
        ("informer/methods/ridge.py", STAGES),  # imported by name
        ("pipeline/storage/__init__.py", STAGES),
        ("pipeline/quality/expectations.py", {"validate"}),
        ("pipeline/reporting/plots.py", {"evaluate"}),
        ("pipeline/registry/pyfunc.py", {"evaluate"}),  # run by its path
        ("pipeline/reporting/report.py", set()),
    ],
)
def test_a_change_of_code_reaches_the_stages_that_run_it(module, stages, tmp_path, monkeypatch):
    for package in ("informer", "pipeline"):
        shutil.copytree(REPOSITORY / package, tmp_path / package)
    params = Params.of({})
    before = {stage: fingerprint.stage_code(stage, params) for stage in STAGES}
    night = fingerprint.code(params)
    monkeypatch.setattr(fingerprint, "PACKAGE", tmp_path / "pipeline")
    with (tmp_path / module).open("a") as file:
        file.write("CHANGED = True\n")
    assert {
        each for each in STAGES if fingerprint.stage_code(each, params) != before[each]
    } == stages
    assert (fingerprint.code(params) != night) == bool(stages)


def test_every_form_of_import_is_followed(tmp_path):
    sources = {
        "top/__init__.py": "from . import relative",
        "top/start.py": "import top.plain\ndef later():\n    from top.deep import module\n",
        "top/relative.py": "try:\n    import numpy.linalg\nexcept ImportError:\n    import helper",
        "top/plain.py": "",
        "top/deep/module.py": "from ..parent import name",
        "top/parent.py": "import top.start",
        "helper.py": "",
    }
    for name, source in (sources | {"top/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    reached = reached_from(["top.start"], tmp_path, follow=lambda package: True)
    assert (reached.files, reached.libraries) == (
        sorted(map(tmp_path.joinpath, sources)),
        {"numpy"},
    )


def test_the_hash_covers_every_module_that_a_real_stage_loads(empty):
    empty.run("stage", "snapshot")
    (empty.root / "dvc.lock").touch()
    for stage in fingerprint.STAGES:
        subprocess.run([sys.executable, "-c", LIST_MODULES, stage], check=True)
        loaded = set(map(Path, (empty.root / "modules.txt").read_text().splitlines()))
        assert len(loaded) > 10
        assert loaded <= set(fingerprint.stage_files(stage, Params.load(Path("params.yaml"))))
