"""Runs `informer` in a fork of a process that has the heavy libraries loaded, which saves seconds a call."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

TIMEOUT = 400
LIBRARIES = [
    *("tests.forked", "pytest"),  # each fork imports the main module again
    "pipeline",  # sets the environment that the others read as they load
    *("torch", "torch._dynamo", "pandas", "pyarrow.parquet", "holidays", "matplotlib.figure"),
    *("mlflow.pyfunc", "mlflow.store.tracking.sqlalchemy_store", "great_expectations"),
    *("mlflow.store.model_registry.sqlalchemy_store", "dvc.repo", "dvc.repo.index", "dvc.stage"),
    *("dulwich.repo", "git", "alembic.command", "matplotlib.backends.backend_agg"),
    *("pipeline.quality.expectations", "pipeline.workflows.tasks", "pipeline.stages.evaluate"),
]
IMPORT_PATH = list(sys.path)  # in a fork, as it was before any test added its project

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(LIBRARIES)


def informer(arguments, folder, environment, seconds=TIMEOUT):
    """The exit code, and stdout and stderr together. After `seconds`, it is killed."""
    with tempfile.NamedTemporaryFile() as output:
        fork = _forks.Process(target=_main, args=(arguments, folder, environment, output.name))
        fork.start()
        fork.join(seconds)
        fork.kill()
        fork.join()
        return fork.exitcode, Path(output.name).read_text()


def _main(arguments, folder, environment, output):
    from pipeline.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = IMPORT_PATH
    sys.argv = ["informer", *arguments]
    file = os.open(output, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(file, stream.fileno())
    main()
