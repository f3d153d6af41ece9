"""Logs a model in MLflow's pyfunc form, and loads one back."""

from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from informer.errors import InformerError
from informer.model import Model
from informer.prediction import quantile_name
from pipeline.connection import connect
from pipeline.project import PACKAGE, Project
from pipeline.tracking import RunLog

REQUIREMENTS = ("mlflow", "torch", "numpy", "pandas", "pyarrow", "safetensors", "holidays")


def log_model(project: Project, log: RunLog, folder: Path, model: Model, name: str) -> str:
    """Returns the logged model's address."""
    connect(project)
    mlflow.set_experiment(experiment_id=log.run.info.experiment_id)  # where the files will go
    pins = [f"{package}=={version(package).partition('+')[0]}" for package in REQUIREMENTS]
    logged = mlflow.models.Model.log(
        artifact_path=None,
        name=name,
        flavor=mlflow.pyfunc,
        run_id=log.id,
        python_model=str(PACKAGE / "pyfunc.py"),
        artifacts={"model": str(folder.resolve())},
        code_paths=[str(PACKAGE.parent / "informer")],
        signature=_signature(model),
        pip_requirements=pins,
    )
    return str(logged.model_uri)


def _signature(model: Model) -> ModelSignature:
    """Inputs take any type: MLflow would refuse whole numbers as doubles, and dates as text."""
    schema = model.schema
    raw = [*schema.id_column, *schema.time_column, *schema.columns]
    values = ["forecast", *map(quantile_name, sorted(set(model.settings.model.quantiles)))]
    time = ColSpec("double" if schema.clock.numeric else "datetime", "time")
    return ModelSignature(
        Schema([ColSpec(AnyType(), name) for name in raw]),
        Schema([ColSpec("string", "series"), time, *(ColSpec("double", name) for name in values)]),
    )


def load_model(project: Project, uri: str) -> Model:
    """Through the same door as any other user of the registry."""
    connect(project)
    try:
        model: Model = mlflow.pyfunc.load_model(uri).unwrap_python_model().forecaster.model
    except (InformerError, FileNotFoundError, MlflowException) as error:
        if "API request to" in str(error):  # the server is down, and the model may be sound
            raise
        raise InformerError(f"{uri} does not load: {error}") from error
    return model
