"""The stages through DVC's own command line."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import yaml

from informer.methods.catalogue import BUILT_IN
from pipeline.params import Params
from pipeline.provenance import fingerprint
from tests.projects import NAME

REPOSITORY = Path(__file__).parents[1]


def ran(output):
    return set(re.findall(r"Running stage '(\w+)'", output)) - {"snapshot"}


def test_repro_reruns_what_a_change_affects_and_its_run_can_be_promoted(empty):
    assert ran(empty.dvc("repro")) == set(fingerprint.STAGES)
    assert ran(empty.dvc("repro")) == set()
    assert empty.registry.record() is None
    assert f"{NAME} version 1: promoted" in empty.run("promote")
    empty.set({"gate.margin": 0.02})
    assert ran(empty.dvc("repro")) == {"evaluate"}
    assert (empty.root / "data/evaluation/run.txt").read_text() != empty.registry.version(1).run

    metrics = json.loads(empty.dvc("metrics", "show", "--json"))[""]["data"]["data/metrics.json"][
        "data"
    ]
    assert metrics["informer"]["mse"] < metrics["seasonal_naive"]["mse"]
    empty.dvc("plots", "show")
    assert "MAE by lead time" in (empty.root / "dvc_plots/index.html").read_text()
    assert f"{NAME} version 2: rejected" in empty.run("promote")
    assert "nothing is trained" in empty.run("run")

    for command in (
        ["add", "-A"],
        ["-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "-qm", "start"],
    ):
        subprocess.run(["git", *command], cwd=empty.root, check=True)
    who = {
        f"GIT_{role}_{key}": "t" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
    }
    assert ran(empty.dvc("exp", "run", "-S", "train.seed=5", env=who)) == {"train", "evaluate"}
    assert empty.outcomes() == [("promoted", 1), ("rejected", 2)]

    empty.dvc("push")
    shutil.rmtree(empty.root / ".dvc/cache")
    shutil.rmtree(empty.root / "data/models")
    empty.dvc("pull")
    assert (empty.root / "data/models/informer/weights.safetensors").exists()
    empty.dvc("gc", "--workspace", "--cloud", "--force")
    assert len(empty.promotion.versions.table_of(empty.registry.version(1)).values) == 2400

    empty.edit_source(lambda frame: frame.replace({frame["load"][9]: float("inf")}))
    assert "Rule 'finite'" in empty.dvc("repro", code=255)
    assert (empty.root / "data/validation/checks.json").exists()


def test_the_graph_and_the_code_name_the_same_stages():
    assert list(yaml.safe_load((REPOSITORY / "dvc.yaml").read_text())["stages"]) == [
        "snapshot",
        *fingerprint.STAGES,
    ]


def test_params_yaml_shows_every_setting_at_its_default():
    shipped, bare = Params.load(REPOSITORY / "params.yaml"), Params.of({})
    assert (shipped.settings, shipped.gate, shipped.monitor) == (
        bare.settings,
        bare.gate,
        bare.monitor,
    )
    for entry in BUILT_IN.values():
        for name, group in entry.groups.items():
            assert set(group.model_fields) <= set(shipped.tree[name])
