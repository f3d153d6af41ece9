"""The commands that look after a registered model and its champion."""

import json
from typing import Annotated

import typer
from typer import Option

from pipeline.cli.options import AsOf, Json, Name, Out, Reason, Sets, Source, job_of

app = typer.Typer()


@app.command(epilog="Example: informer status ETTh1 --json")
def status(
    source: Source = None, as_json: Json = False, sets: Sets = None, name: Name = None
) -> None:
    """Show the champion, the last decisions and the realised error."""
    from pipeline.reporting import summary

    facts = summary.status(job_of(source, sets, name).existing())
    typer.echo(json.dumps(facts, indent=1) if as_json else summary.status_lines(facts))


@app.command(epilog="Example: informer report ETTh1 --out report.html")
def report(
    source: Source = None, out: Out = None, as_of: AsOf = None, sets: Sets = None, name: Name = None
) -> None:
    """Write one HTML page that works offline."""
    from pipeline.workflows import commands

    commands.write_report(job_of(source, sets, name, as_of).existing(), out)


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
    from pipeline.workflows import commands

    commands.promote(job_of(source, sets, name), version, run, force, reason)


@app.command(epilog='Example: informer rollback ETTh1 --reason "peaks too low"')
def rollback(
    source: Source = None, reason: Reason = "", sets: Sets = None, name: Name = None
) -> None:
    """Go back to the previous champion, and hold automatic promotion."""
    from pipeline.promotion.decisions import Promotion
    from pipeline.reporting import summary

    registry = job_of(source, sets, name).existing().registry
    typer.echo(summary.decided(registry.name, Promotion(registry).roll_back(reason)))


@app.command(epilog="Example: informer release ETTh1")
def release(source: Source = None, sets: Sets = None, name: Name = None) -> None:
    """Resume automatic promotion. A rollback holds it, and so does a move made in MLflow."""
    from pipeline.promotion.decisions import Promotion
    from pipeline.reporting import summary

    registry = job_of(source, sets, name).existing().registry
    typer.echo(summary.decided(registry.name, Promotion(registry).release()))


@app.command(epilog="Example: informer reproduce ETTh1 --version 1")
def reproduce(
    version: Annotated[int, Option(metavar="N")],
    source: Source = None,
    sets: Sets = None,
    name: Name = None,
) -> None:
    """Rebuild a version from its recipe, and compare."""
    from pipeline.workflows.reproduce import reproduce

    typer.echo(reproduce(job_of(source, sets, name).existing().registry, version))


@app.command(epilog="Example: informer prune ETTh1 --keep 7")
def prune(
    source: Source = None,
    keep: Annotated[int, Option(min=1, help="Keep this many of the newest.")] = 14,
    sets: Sets = None,
    name: Name = None,
) -> None:
    """Delete old versions that never served."""
    from pipeline.promotion.decisions import Promotion

    removed = Promotion(job_of(source, sets, name).existing().registry).prune(keep)
    typer.echo(f"Removed {len(removed)} versions that never served.")
