"""The command line. Each command imports what it needs, so that `--help` is instant."""

import atexit
import gc
import json
import os
import signal
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from pipeline import errors

if TYPE_CHECKING:
    from pipeline.job import Job

app = typer.Typer(
    help=(
        "Long-horizon forecasts with Informer. Start with `informer run`, or `informer run my.csv`."
    ),
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 100, "help_option_names": ["-h", "--help"]},
)

Source = Annotated[
    str | None,
    Argument(
        help="A catalogue name, file, folder or address. Default: data.source in params.yaml."
    ),
]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a key of params.yaml. Repeatable."),
]
Name = Annotated[str | None, Option(help="The registered model, where a source has several.")]
AsOf = Annotated[
    str | None, Option(metavar="TIME", help="Use only the rows stamped before this time.")
]
Out = Annotated[Path | None, Option(metavar="FILE", help="Write to this file.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Reason = Annotated[str, Option(help="Why, for the decision log.")]


def _overrides(
    source: str | None, sets: list[str] | None, name: str | None = None, as_of: str | None = None
) -> dict[str, Any]:
    from pipeline.params import parse_overrides

    if source and (Path(source).is_file() or (Path(source).is_dir() and not source.isalnum())):
        source = os.path.abspath(source)  # typed here, and perhaps not at the project's root
    given = {"data.source": source, "data.name": name, "data.as_of": as_of}
    return parse_overrides(sets or []) | {key: value for key, value in given.items() if value}


def _job(
    source: str | None, sets: list[str] | None, name: str | None = None, as_of: str | None = None
) -> "Job":
    from pipeline.job import Job
    from pipeline.project import Project

    return Job.of(Project.find(), _overrides(source, sets, name, as_of))


@app.command(epilog="Example: informer init my-forecasts")
def init(folder: Annotated[Path, Argument(metavar="[DIR]")] = Path()) -> None:
    """Make a project folder: params.yaml, dvc.yaml, dags/ and data/."""
    from pipeline.project import create

    create(folder)
    print(
        f"Made a project in {folder.resolve()}. There, try `informer run`, or `informer run "
        "my.csv`."
    )


@app.command(epilog="Example: informer run ETTh1 --set window.pred_len=48")
def run(
    source: Source = None,
    as_of: AsOf = None,
    sets: Sets = None,
    name: Name = None,
    accept: Annotated[
        str | None,
        Option(metavar="REASON", help="Record that a change which stops validation is real."),
    ] = None,
) -> None:
    """Run one night: validate, train, gate, promote and forecast."""
    from pipeline import commands

    commands.run(_job(source, sets, name, as_of), accept)


@app.command(epilog="Example: informer validate my.csv --out clean.csv")
def validate(source: Source = None, out: Out = None, as_of: AsOf = None, sets: Sets = None) -> None:
    """Read and check a source, and say how it was understood."""
    from pipeline.inspection import inspect

    inspect(_overrides(source, sets, as_of=as_of), out)


@app.command(epilog="Example: informer forecast ETTh1 --out tomorrow.csv")
def forecast(
    source: Source = None,
    as_of: AsOf = None,
    model: Annotated[
        str | None, Option(metavar="URI", help="Use this MLflow model, and issue nothing.")
    ] = None,
    out: Out = None,
    sets: Sets = None,
    name: Name = None,
) -> None:
    """Issue the champion's forecast. --out also writes it as CSV or Parquet."""
    from pipeline import commands

    job = _job(source, sets, name, as_of)
    if model:
        commands.forecast_with(job, model, out)
    else:
        commands.forecast(job.existing(), out)


@app.command(epilog="Example: informer promote ETTh1 --version 3")
def promote(
    source: Source = None,
    version: Annotated[int | None, Option(metavar="N", help="A registered version.")] = None,
    run: Annotated[
        str | None, Option(metavar="ID", help="An MLflow run, which is registered first.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Skip the gate. The override is recorded.")
    ] = False,
    reason: Reason = "",
    sets: Sets = None,
    name: Name = None,
) -> None:
    """Put a version through the gate. By default it is the run that `dvc repro` last made."""
    from pipeline import commands

    commands.promote(_job(source, sets, name), version, run, force, reason)


@app.command(epilog='Example: informer rollback ETTh1 --reason "peaks too low"')
def rollback(
    source: Source = None, reason: Reason = "", sets: Sets = None, name: Name = None
) -> None:
    """Go back to the previous champion, and hold automatic promotion."""
    from pipeline import promotion, summary

    registry = _job(source, sets, name).existing().registry
    print(summary.decided(registry.name, promotion.Promotion(registry).roll_back(reason)))


@app.command(epilog="Example: informer release ETTh1")
def release(source: Source = None, sets: Sets = None, name: Name = None) -> None:
    """Resume automatic promotion. A rollback holds it, and so does a move made in MLflow."""
    from pipeline import promotion, summary

    registry = _job(source, sets, name).existing().registry
    print(summary.decided(registry.name, promotion.Promotion(registry).release()))


@app.command(epilog="Example: informer status ETTh1 --json")
def status(
    source: Source = None, as_json: Json = False, sets: Sets = None, name: Name = None
) -> None:
    """Show the champion, the last decisions and the realised error."""
    from pipeline import summary

    facts = summary.status(_job(source, sets, name).existing())
    print(json.dumps(facts, indent=1) if as_json else summary.status_lines(facts))


@app.command(epilog="Example: informer report ETTh1 --out report.html")
def report(
    source: Source = None, out: Out = None, as_of: AsOf = None, sets: Sets = None, name: Name = None
) -> None:
    """Write one HTML page that works offline."""
    from pipeline import commands

    commands.write_report(_job(source, sets, name, as_of).existing(), out)


@app.command(epilog="Example: informer reproduce ETTh1 --version 1")
def reproduce(
    version: Annotated[int, Option(metavar="N")],
    source: Source = None,
    sets: Sets = None,
    name: Name = None,
) -> None:
    """Rebuild a version from its recipe, and compare."""
    from pipeline.reproduction import reproduce

    print(reproduce(_job(source, sets, name).existing().registry, version))


@app.command(epilog="Example: informer replay ETTh1 --from 2018-05-01 --to 2018-05-30")
def replay(
    source: Annotated[str, Argument(help="A catalogue name, file, folder or address.")],
    first: Annotated[str, Option("--from", metavar="DATE")],
    last: Annotated[str, Option("--to", metavar="DATE")],
    as_json: Json = False,
    sets: Sets = None,
) -> None:
    """Run past nights in order, apart from the live model. Repeat the command to resume it."""
    from pipeline import replay

    result = replay.replay(_job(source, sets), first, last)
    print(json.dumps(result, indent=1) if as_json else replay.lines(result))


@app.command(epilog="Example: informer benchmark ETTh1 --set window.pred_len=96")
def benchmark(
    source: Source = None,
    as_json: Json = False,
    seeds: Annotated[
        int, Option(min=1, help="Repeat over this many seeds, for a mean and a spread.")
    ] = 1,
    sets: Sets = None,
) -> None:
    """Train and score under the papers' protocol. Nothing is registered."""
    from pipeline import benchmark
    from pipeline.project import Project

    result = benchmark.benchmark(Project.find(), _overrides(source, sets), seeds)
    print(json.dumps(result, indent=1) if as_json else benchmark.lines(result))


@app.command(epilog="Example: informer prune ETTh1 --keep 7")
def prune(
    source: Source = None,
    keep: Annotated[int, Option(min=1, help="Keep this many of the newest.")] = 14,
    sets: Sets = None,
    name: Name = None,
) -> None:
    """Delete old versions that never served."""
    from pipeline.promotion import Promotion

    removed = Promotion(_job(source, sets, name).existing().registry).prune(keep)
    print(f"Removed {len(removed)} versions that never served.")


@app.command(epilog="Example: informer up --airflow-port 8081")
def up(airflow_port: int = 8080, mlflow_port: int = 5000) -> None:
    """Run Airflow and MLflow on loopback, until Ctrl-C."""
    from pipeline.project import Project
    from pipeline.services import up

    up(Project.find(), airflow_port, mlflow_port)


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one stage of dvc.yaml in the current folder."""
    from pipeline.project import Project
    from pipeline.stages import run_stage

    run_stage(name, Project.find())


@app.command(hidden=True)
def step(
    name: str,
    dataset: str,
    at: str,
    night: str | None = None,
    as_of: AsOf = None,
    backfill: bool = False,
    sets: Sets = None,
) -> None:
    """Run one task of a DAG."""
    from dataclasses import replace

    from pipeline.job import Job
    from pipeline.project import Project
    from pipeline.tasks import run_task

    job = Job.for_dag(Project.find(), dataset, at, as_of, _overrides(None, sets))
    print(json.dumps(run_task(replace(job, backfill=backfill), name, night)))


@app.command(hidden=True)
def prepare_cluster() -> None:
    """Create the compose stack's databases, bucket, pool and user, where they are missing."""
    from pipeline.cluster import prepare
    from pipeline.project import Project

    prepare(Project.find())


def main() -> None:
    # The libraries make millions of objects as they load, and the collector would keep visiting them.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that open runs are closed
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.simplefilter("ignore")
    warnings.filterwarnings("default", "Not forecast")
    warnings.formatwarning = lambda message, *_: f"Warning: {message}\n"
    try:
        app()
    except Exception as error:
        if (known := errors.explained(error)) is None:
            raise
        print(f"Error: {known}", file=sys.stderr)
        sys.exit(errors.PASSING if isinstance(known, errors.PassingFault) else errors.MISTAKE)
