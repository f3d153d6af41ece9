"""The DAG file's wiring. tests/stack runs it under a real scheduler."""

import os
import subprocess
import sys

SCRIPT = """
import runpy, sys
from airflow.sdk.definitions._internal.contextmanager import DagContext
DagContext.current_autoregister_module_name = "__main__"
runpy.run_path("dags/nightly.py")
for dag, _ in sorted(DagContext.autoregistered_dags, key=lambda each: each[0].dag_id):
    print(dag.dag_id, *(f"{task.task_id}:{task.pool}" for task in dag.topological_sort()))
print(*sys.modules)
"""


def parsed_dags(scratch):
    """The tasks of each DAG in the current project, and the modules that parsing it imported."""
    environment = os.environ | {"AIRFLOW_HOME": str(scratch / "airflow")}
    output = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True, check=True
    ).stdout
    *lines, modules = output.replace(":default_pool", "").splitlines()
    return dict(line.partition(" ")[::2] for line in lines), set(modules.split())


def test_a_data_set_gets_a_task_for_each_stage_without_python_or_heavy_imports(empty, tmp_path):
    empty.set({"nightly.datasets": {"plant": {"source": "load.csv"}}})
    dags, modules = parsed_dags(tmp_path)
    assert dags["forecast_plant"] == "forecast monitor"
    assert (
        dags["retrain_plant"]
        == "snapshot validate normalize window train:gpu evaluate register gate promote"
    )
    assert not {"torch", "mlflow", "dvc", "great_expectations"} & modules
