"""Where the stages read and write, within a DVC project. Stored recipes name these paths."""

from pathlib import Path

PARAMS = Path("params.yaml")
SNAPSHOT = Path("data/snapshot")
CODE = Path("data/code")
DATA_SETTINGS = CODE / "data.json"
WATCHED = Path("data/watched")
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


def model_folder(method: str) -> Path:
    """A user's package.module:Class becomes package.module.Class."""
    return MODELS / method.replace(":", ".")
