"""One registered model in MLflow: its versions, its aliases and its append-only decision log."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

import pandas as pd
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from informer.errors import InformerError
from pipeline.project import Project
from pipeline.registry.connection import connect
from pipeline.registry.runs import DESCRIPTION, Experiment, RunLog

FORMAT = 1


@dataclass(frozen=True)
class Decision:
    """One entry of the log. `champion` and `held` are the state that it leaves behind."""

    outcome: str
    version: int | None  # the version that it is about
    reason: str
    champion: int | None
    held: bool  # automatic promotion waits for `informer release`
    last_row: str  # the newest row that had been seen by then, by the data's own wall clock
    rules: tuple[str, ...] = ()  # for an accepted change of the data: the rules that it broke
    number: int = 0


def latest(log: list[Decision]) -> Decision:
    """The last entry, which says who is champion and whether promotion is held."""
    return log[-1] if log else Decision("none", None, "", None, False, "")


@dataclass(frozen=True)
class Version:
    number: int
    run: str
    source: str
    tags: dict[str, str]

    @classmethod
    def of(cls, record: ModelVersion) -> Self:
        return cls(int(record.version), str(record.run_id), str(record.source), dict(record.tags))

    @property
    def last_row(self) -> pd.Timestamp:
        return pd.Timestamp(self.tags["last_row"])


def registered_models(project: Project) -> list[RegisteredModel]:
    return list(connect(project).search_registered_models(max_results=1000))


class Registry:
    """Whoever writes holds the model's lock: see `promotion`."""

    def __init__(self, project: Project, name: str) -> None:
        self.project, self.name, self.client = project, name, connect(project)
        self._decisions: list[Decision] = []
        self.runs = Experiment(project, name)
        self.log = Experiment(
            project,
            f"{name} decisions",
            f"Which version of {name} was champion when, and why. Only ever added to.",
        )

    def record(self) -> RegisteredModel | None:
        try:
            return self.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def alias(self, alias: str) -> int | None:
        record = self.record()
        return int(record.aliases[alias]) if record and alias in record.aliases else None

    def uri(self, number: int) -> str:
        return f"models:/{self.name}/{number}"

    def versions(self, **tags: str) -> list[Version]:
        """Oldest first."""
        wanted = "".join(f" AND tags.{key} = '{value}'" for key, value in tags.items())
        found = self.client.search_model_versions(f"name = '{self.name}'{wanted}")
        ours = [Version.of(record) for record in found if "fingerprint" in record.tags]
        return sorted(ours, key=lambda version: version.number)

    def version(self, number: int) -> Version:
        try:
            if (
                "fingerprint"
                in (record := self.client.get_model_version(self.name, str(number))).tags
            ):
                return Version.of(record)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        raise InformerError(
            f"{self.name} has no version {number} that this pipeline registered; "
            "`informer status` counts them, and `informer promote --run ID` registers a run."
        )

    def summary(self, version: Version) -> dict[str, Any]:
        """What the evaluate stage found."""
        summary: dict[str, Any] = json.loads(
            RunLog(self.project, version.run).read("evaluation/summary.json")
        )
        return summary

    def add(self, uri: str, run: str, tags: dict[str, str], model_tags: dict[str, str]) -> Version:
        if self.record() is None:
            about = (
                f"Forecasts {model_tags['dataset']}. Load models:/{self.name}@champion; the "
                f"experiment '{self.log.name}' says why it serves."
            )
            self.client.create_registered_model(self.name, model_tags, about)
        for key, value in model_tags.items():
            self.client.set_registered_model_tag(self.name, key, value)
        model_id = uri.removeprefix("models:/")
        return Version.of(
            self.client.create_model_version(self.name, uri, run, tags, model_id=model_id)
        )

    def point(self, alias: str, number: int) -> None:
        self.client.set_registered_model_alias(self.name, alias, str(number))

    def unregister(self, version: Version) -> None:
        """Its files stay."""
        self.client.delete_model_version(self.name, str(version.number))

    def remove(self, version: Version) -> None:
        """Deletes a version with its model files and its run's artifacts. Its metrics stay."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        logged = self.client.get_logged_model(version.source.removeprefix("models:/"))
        self.unregister(version)
        for location in (
            logged.artifact_location,
            self.client.get_run(version.run).info.artifact_uri,
        ):
            get_artifact_repository(location, self.project.tracking_uri).delete_artifacts()
        self.client.delete_logged_model(logged.model_id)
        self.client.delete_tag(version.run, "model")

    def decisions(self) -> list[Decision]:
        """Oldest first. Deleting an entry in MLflow's page only hides it there."""
        newest = [json.loads(run.data.tags["entry"]) for run in self._entries(1)]
        if newest and newest[0]["number"] != len(self._decisions):  # the log only ever grows
            entries = [json.loads(run.data.tags["entry"]) for run in self._entries(50_000)]
            if any(entry.pop("format") != FORMAT for entry in entries):
                raise InformerError(
                    f"A newer release wrote the log of {self.name}; upgrade informer-pipeline."
                )
            self._decisions = [
                Decision(**entry | {"rules": tuple(entry["rules"])}) for entry in entries[::-1]
            ]
        return list(self._decisions)

    def _entries(self, most: int) -> list[Run]:
        """Newest first, by their own numbers: the workers' clocks need not agree."""
        return self.log.runs(deleted_too=True, most=most, order="tags.number DESC", kind="decision")

    def append(self, decision: Decision) -> None:
        """The entry is written first, in one call, and counts as unapplied until `apply` ends it."""
        title = f"{decision.number}: {decision.outcome}" + (
            f" version {decision.version}" if decision.version else ""
        )
        entry = json.dumps(asdict(decision) | {"format": FORMAT}, ensure_ascii=False)
        tags = {
            "kind": "decision",
            "number": f"{decision.number:06}",
            "entry": entry,
            "champion": str(decision.champion),
            DESCRIPTION: decision.reason,
        }
        self.log.create(title, tags)
        self.apply(decision)

    def apply(self, decision: Decision) -> None:
        """Makes MLflow agree with the newest entry. Safe to repeat after a crash."""
        if decision.champion:
            self.point("champion", decision.champion)
        if decision.version:
            story = [
                f"{d.outcome.capitalize()}. {d.reason}"
                for d in self.decisions()
                if d.version == decision.version
            ]
            number = str(decision.version)
            self.client.update_model_version(self.name, number, "\n\n".join(story[-8:])[:5000])
            self.client.set_model_version_tag(self.name, number, "decision", decision.outcome)
        for run in self.unapplied():
            self.client.set_terminated(run)

    def unapplied(self) -> list[str]:
        return [run.info.run_id for run in self._entries(1) if run.info.status == "RUNNING"]
