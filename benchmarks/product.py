"""Times the product through each of its interfaces. Needs INFORMER_DATA_MIRROR.

The tables are generated from two real parts of ECL. `wide.csv` has ECL's full size.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.project import create

BIN = Path(sys.executable).parent
FIRST_DAY = pd.Timestamp("2012-01-01")
COMMANDS = [
    ("informer --help", "informer --help"),
    ("informer run ETTh1, from an empty store", "informer run ETTh1"),
    ("the same again", "informer run ETTh1"),
    ("without the network's training", "informer run ETTh1 --set=model.paths=linear --name=brief"),
    ("dvc repro, demo", "dvc repro"),
    ("the same again", "dvc repro"),
]
TABLES = {  # steps, series, and whether each value has a row of its own
    "narrow.csv": (26_304, 32, False),
    "wide.csv": (26_304, 321, False),
    "wider.csv": (26_304, 3210, False),
    "taller.csv": (263_040, 321, False),
    "long.csv": (26_304, 321, True),
    "many.csv": (1000, 3210, True),
}
# Each of these prints the seconds that its last statement took.
SCRIPTS = {
    "parsing the DAG file, beyond Airflow's import": (
        "import airflow.sdk; from airflow.sdk import DAG, BaseOperator; import runpy",
        "runpy.run_path('dags/nightly.py')",
    ),
    "Forecaster.fit, ETTh1": (
        "from informer import Forecaster; f = pd.read_csv('data/ETTh1.csv')",
        "Forecaster().fit(f)",
    ),
    "Forecaster.fit, 500 rows": (
        "from informer import Forecaster; f = pd.read_csv('data/ETTh1.csv')[:500]",
        "Forecaster().fit(f)",
    ),
    "pyfunc predict, 321 series, 2,000 rows": (
        "import mlflow; mlflow.set_tracking_uri('sqlite:///state/mlflow.db'); f = "
        "pd.read_csv('wide.csv')[-2000:]; m = mlflow.pyfunc.load_model('models:/wide-M-24@champion')",
        "m.predict(f)",
    ),
}


def wide_table(rows: int, columns: int) -> pd.DataFrame:
    """Each column is a real client's three years, at another real client's level, with noise."""
    mirror, random = Path(os.environ["INFORMER_DATA_MIRROR"]), np.random.default_rng(0)
    long, wide = (
        pd.read_csv(mirror / f"ECL_{part}.csv", index_col=0)
        for part in ("7clients", "203clients_1000h")
    )
    shapes = np.resize((long / long.mean()).to_numpy(), (rows, long.shape[1]))
    values = shapes[:, random.integers(7, size=columns)] * np.resize(
        wide.mean().to_numpy(), columns
    )
    values *= random.normal(1, 0.05, values.shape)
    times = pd.date_range(FIRST_DAY, periods=rows, freq="h", name="date")
    return pd.DataFrame(values.round().astype(np.int32), times).add_prefix("MT_")


def timed(title: str, folder: Path, *command: str) -> None:
    started = time.perf_counter()
    process = subprocess.Popen(
        [BIN / command[0], *command[1:]],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    output = process.stdout.read() if process.stdout else ""
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, output
    seconds = float(output.split()[-1]) if command[0] == "python" else time.perf_counter() - started
    print(f"{title:<52}{seconds:8.2f} s{usage.ru_maxrss / 1e6:7.2f} GB", flush=True)


def write(path: Path, rows: int, columns: int, long: bool) -> None:
    table = wide_table(rows, columns)
    (table.melt(ignore_index=False, var_name="id") if long else table).to_csv(path)


def main() -> None:
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch:
        create(folder := Path(scratch))
        for title, command in COMMANDS:
            timed(title, folder, *command.split())
        for name, (rows, columns, long) in TABLES.items():
            # In a process of its own: a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as writer:
                writer.submit(write, folder / name, rows, columns, long).result()
            shape = f"{rows:,} x {columns:,}{', long' * long}"
            # The night leaves out the last day, so that the forecast after it has work to do.
            last_day = FIRST_DAY + pd.Timedelta(hours=rows - 24)
            timed(f"informer run, {shape}", folder, "informer", "run", name, f"--as-of={last_day}")
            timed(f"informer forecast, {shape}", folder, "informer", "forecast", name)
        for title, (before, statement) in SCRIPTS.items():
            script = (
                f"import time, pandas as pd; {before}; t = time.perf_counter(); {statement}; "
                "print(time.perf_counter() - t)"
            )
            timed(title, folder, "python", "-c", script)


if __name__ == "__main__":
    main()
