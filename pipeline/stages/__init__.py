"""One module for each stage of dvc.yaml. A stage runs in a DVC project's folder, on these paths."""

from importlib import import_module
from pathlib import Path

from pipeline.params import Params
from pipeline.project import Project

PARAMS = Path("params.yaml")
SNAPSHOT = Path("data/snapshot")
CODE = Path("data/code")
EXPECTED = Path("data/expected.json")
VALIDATION = Path("data/validation")
SCALER = Path("data/scaler.safetensors")
WINDOWS = Path("data/windows.json")
MODELS = Path("data/models")
RUN = MODELS / "run.json"
LOSS = Path("data/loss.csv")
EVALUATION = Path("data/evaluation")
EVALUATED_RUN = EVALUATION / "run.txt"
METRICS = Path("data/metrics.json")


def run_stage(name: str, project: Project) -> None:
    import_module(f"pipeline.stages.{name}").run(project, Params.load(PARAMS))
