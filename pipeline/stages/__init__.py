"""One module for each stage of dvc.yaml. A stage runs in a DVC project's folder."""

from importlib import import_module

from pipeline.params import Params
from pipeline.project import Project
from pipeline.storage.layout import PARAMS


def run_stage(name: str, project: Project) -> None:
    import_module(f"pipeline.stages.{name}").run(project, Params.load(PARAMS))
