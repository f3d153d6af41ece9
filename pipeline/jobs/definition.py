"""A job's definition: the file jobs/NAME.yaml, which a person may read and edit."""

import re
from typing import Any

import yaml
from pydantic import Field

from informer.errors import InformerError
from informer.settings import Group, without_none
from pipeline.params import parse_yaml
from pipeline.project import Project
from pipeline.sources import addresses
from pipeline.sources.source import Source
from pipeline.storage import documents

# The overrides that a job keeps say how to read its source, and what to forecast from it.
KEPT = re.compile(r"data\.(?!source$|as_of$|name$)|window\.pred_len$|model\.quantiles$")
OURS = re.compile(rb"^(source:|# The job )", re.M)  # a folder called jobs may hold other files
HEADER = (
    "# The job {name}, for the command line and the DAGs. You may edit it.\n"
    "# `set` overrides any key of params.yaml. `shape` is what the job forecasts now.\n"
)


class Definition(Group):
    source: str = Field(description="As data.source, without a password or a token.")
    shape: dict[str, Any] = Field({}, description="The horizon, the features and the target.")
    set: dict[str, Any] = Field({}, description="Overrides of params.yaml.")
    entry: str | None = Field(None, description="Its key in nightly.datasets.")
    revealed: bool = Field(False, description="Its entry shows one more day of old data a night.")
    retired: bool = Field(False, description="It neither trains nor forecasts.")

    def stored(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True) | {"set": self.set}


def kept(overrides: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in overrides.items() if KEPT.match(key)}


def storable(source: Source) -> str:
    """The source as written, if all that could be a secret is a ${VARIABLE}; or else its identity."""
    links = addresses.links(source.address)
    values = [link.password or link.user for link in links]
    values += [pair.split("=", 1)[-1] for link in links for pair in link.query.split("&")]
    if links and all(addresses.VARIABLE.fullmatch(value) for value in values if value):
        return source.address
    return source.identity


def address_of(project: Project, name: str) -> str:
    return f"{project.jobs}/{name}.yaml"


def shown(project: Project, name: str) -> str:
    return addresses.shown(address_of(project, name)).removeprefix(f"{project.root}/")


def load(project: Project, name: str) -> Definition | None:
    content = documents.read(address_of(project, name))
    if content is None or not OURS.search(content):
        return None
    path = shown(project, name)
    values = parse_yaml(content, path)
    if not isinstance(values, dict) or "source" not in values:
        raise InformerError(f"{path} must name a source; correct it, or delete it to restore it.")
    try:
        return Definition.parse(without_none(values), "job")
    except InformerError as error:
        raise InformerError(f"In {path}: {error}") from None


def names(project: Project) -> list[str]:
    return documents.names_in(project.jobs, ".yaml")


def save(project: Project, name: str, definition: Definition) -> None:
    text = yaml.safe_dump(definition.stored(), sort_keys=False, allow_unicode=True)
    documents.write(address_of(project, name), (HEADER.format(name=name) + text).encode())
