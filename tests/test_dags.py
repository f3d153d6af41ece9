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


def test_a_data_set_gets_a_task_for_each_stage_without_python_or_heavy_imports(empty, tmp_path):
    empty.set({"nightly.datasets": {"plant": {"source": "load.csv"}}})
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path / "airflow")}
    output = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True, check=True
    ).stdout
    *_, forecast, retrain, modules = output.replace(":default_pool", "").splitlines()
    assert forecast == "forecast_plant forecast monitor"
    assert (
        retrain
        == "retrain_plant snapshot validate normalize window train:gpu evaluate register gate promote"
    )
    assert not {"torch", "mlflow", "dvc", "great_expectations"} & set(modules.split())
