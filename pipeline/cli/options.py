"""The arguments that several commands share, and what they mean."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from pipeline.jobs.job import Job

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


def overrides(
    source: str | None, sets: list[str] | None, name: str | None = None, as_of: str | None = None
) -> dict[str, Any]:
    from pipeline.params import parse_overrides

    if source and (Path(source).is_file() or (Path(source).is_dir() and not source.isalnum())):
        source = os.path.abspath(source)  # typed here, and perhaps not at the project's root
    given = {"data.source": source, "data.name": name, "data.as_of": as_of}
    return parse_overrides(sets or []) | {key: value for key, value in given.items() if value}


def job_of(
    source: str | None, sets: list[str] | None, name: str | None = None, as_of: str | None = None
) -> "Job":
    from pipeline.jobs.job import Job
    from pipeline.project import Project

    return Job.of(Project.find(), overrides(source, sets, name, as_of))
