"""Times the product through each of its interfaces. Needs INFORMER_DATA_MIRROR.

The wide table is generated from two real parts of ECL, at ECL's full size.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.project import create

BIN = Path(sys.executable).parent
ROWS, COLUMNS = 26_304, 321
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
    times = pd.date_range("2012-01-01", periods=rows, freq="h", name="date")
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


def write(folder: Path, name: str, rows: int, columns: int) -> None:
    """In a process of its own: a child's peak memory starts from its parent's."""
    script = (
        f"from benchmarks.product import wide_table; wide_table({rows}, "
        f"{columns}).to_csv({str(folder / name)!r})"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def main() -> None:
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch:
        create(folder := Path(scratch))
        timed("informer --help", folder, "informer", "--help")
        timed("informer run ETTh1, from an empty store", folder, "informer", "run", "ETTh1")
        timed("the same again", folder, "informer", "run", "ETTh1")
        brief = "--set=model.paths=linear"
        timed(
            "a night of ETTh1 without the network's training",
            folder,
            "informer",
            "run",
            "ETTh1",
            brief,
            "--name=brief",
        )
        timed("dvc repro, demo", folder, "dvc", "repro")
        timed("the same again", folder, "dvc", "repro")
        for name, rows, columns in [
            ("narrow.csv", ROWS, 32),
            ("wide.csv", ROWS, COLUMNS),
            ("long.csv", 10 * ROWS, COLUMNS),
        ]:
            write(folder, name, rows, columns)
            timed(f"informer validate, {rows:,} x {columns}", folder, "informer", "validate", name)
            if rows == ROWS:
                timed(
                    f"informer run, {rows:,} x {columns}",
                    folder,
                    "informer",
                    "run",
                    name,
                    "--as-of=2014-12-31",
                )
                timed(f"informer forecast, {columns} series", folder, "informer", "forecast", name)
        for title, (before, statement) in SCRIPTS.items():
            script = (
                f"import time, pandas as pd; {before}; t = time.perf_counter(); {statement}; "
                "print(time.perf_counter() - t)"
            )
            timed(title, folder, "python", "-c", script)


if __name__ == "__main__":
    main()
