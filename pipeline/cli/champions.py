"""The commands that look after a job and its champion."""

import json
from typing import Annotated

import typer
from typer import Option

from pipeline.cli.options import (
    AsOf,
    Json,
    Name,
    Out,
    Reason,
    Sets,
    Source,
    attempted_job,
    defined_job,
    overrides,
)

app = typer.Typer()


@app.command(epilog="Example: informer models --json")
def models(as_json: Json = False) -> None:
    """List the jobs, with their sources, champions and last attempts."""
    from pipeline.jobs.lookup import Jobs
    from pipeline.jobs.migration import restore_definitions
    from pipeline.project import Project
    from pipeline.reporting import summary

    project = Project.find()
    restore_definitions(project)
    jobs = [job for _, job in sorted(Jobs(project).all.items()) if not job.new or job.attempts()]
    facts = [summary.overview(job) for job in jobs]
    typer.echo(json.dumps(facts, indent=1) if as_json else summary.overview_lines(facts))


@app.command(epilog="Example: informer retire ETTh1-M-24")
def retire(
    source: Source = None,
    undo: Annotated[bool, Option("--undo", help="Bring a retired job back.")] = False,
    sets: Sets = None,
    name: Name = None,
) -> None:
    """Stop a job's nights and forecasts, and keep its history."""
    from pipeline.workflows import by_hand

    by_hand.retire(defined_job(source, sets, name), undo)


@app.command(epilog="Example: informer status ETTh1 --json")
def status(
    source: Source = None, as_json: Json = False, sets: Sets = None, name: Name = None
) -> None:
    """Show the last attempts, the champion, its decisions and the realised error."""
    from pipeline.reporting import summary

    facts = summary.status(attempted_job(source, sets, name))
    typer.echo(json.dumps(facts, indent=1) if as_json else summary.status_lines(facts))


@app.command(epilog="Example: informer report ETTh1 --out report.html")
def report(
    source: Source = None, out: Out = None, as_of: AsOf = None, sets: Sets = None, name: Name = None
) -> None:
    """Write one HTML page that works offline."""
    from pipeline.workflows import morning

    morning.write_report(attempted_job(source, sets, name, as_of), out)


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
    from informer.errors import InformerError
    from pipeline.project import Project
    from pipeline.workflows import by_hand
    from pipeline.workflows.register import register_by_hand

    if version is None:
        job, chosen = register_by_hand(Project.find(), overrides(source, sets, name), run, force)
    elif run:
        raise InformerError("Give --version or --run, not both.")
    else:
        job = defined_job(source, sets, name)
        chosen = job.registry.version(version)
    by_hand.promote(job, chosen, force, reason)


@app.command(epilog='Example: informer rollback ETTh1 --reason "peaks too low"')
def rollback(
    source: Source = None, reason: Reason = "", sets: Sets = None, name: Name = None
) -> None:
    """Go back to the previous champion, and hold automatic promotion."""
    from pipeline.workflows import by_hand

    by_hand.roll_back(defined_job(source, sets, name), reason)


@app.command(epilog="Example: informer release ETTh1")
def release(source: Source = None, sets: Sets = None, name: Name = None) -> None:
    """Resume automatic promotion. A rollback holds it, and so does a move made in MLflow."""
    from pipeline.workflows import by_hand

    by_hand.release(defined_job(source, sets, name))


@app.command(epilog="Example: informer reproduce ETTh1 --version 1")
def reproduce(
    version: Annotated[int, Option(metavar="N")],
    source: Source = None,
    sets: Sets = None,
    name: Name = None,
) -> None:
    """Rebuild a version from its recipe, and compare."""
    from pipeline.workflows.reproduce import reproduce

    typer.echo(reproduce(defined_job(source, sets, name).registry, version))


@app.command(epilog="Example: informer prune ETTh1 --keep 7")
def prune(
    source: Source = None,
    keep: Annotated[int, Option(min=1, help="Keep this many of the newest.")] = 14,
    sets: Sets = None,
    name: Name = None,
) -> None:
    """Delete old versions that never served."""
    removed = defined_job(source, sets, name).promotion.prune(keep)
    typer.echo(f"Removed {len(removed)} versions that never served.")
