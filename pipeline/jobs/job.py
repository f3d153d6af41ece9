"""What a command is about: a source, the settings for it, and the registered model that they make."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from informer.data import DAY, Clock, Table
from informer.errors import InformerError, listed, unknown
from informer.reading import moment
from pipeline.jobs.naming import model_name
from pipeline.params import Params
from pipeline.project import Project
from pipeline.registry.models import Registry, registered_models
from pipeline.registry.runs import Experiment
from pipeline.sources.source import Source

# Overrides that say how to read a source and what to forecast stay with its model.
KEPT = re.compile(r"data\.(?!source$|as_of$|name$)|window\.pred_len$")
SHAPE = ("window.pred_len", "data.features", "data.target")


@dataclass(frozen=True)
class Known:
    """A registered model, as its tags describe it."""

    name: str
    dataset: str
    source: str
    shape: dict[str, Any]
    kept: dict[str, Any]
    revealed: bool


@dataclass(frozen=True)
class Job:
    project: Project
    source: Source
    params: Params
    overrides: dict[str, Any]
    scheduled: bool = False  # by a DAG, whose settings are params.yaml's and no earlier command's
    backfill: bool = False
    revealed: bool = False  # the source has ended, and the schedule shows one more day each night

    @classmethod
    def of(cls, project: Project, overrides: dict[str, Any]) -> Self:
        params = project.params().updated(overrides)
        if params.name and not re.fullmatch(r"\w[\w-]{0,99}", params.name):
            raise InformerError(
                f"A model's name is made of letters, digits, - and _, unlike {params.name!r}."
            )
        return cls(project, Source.named(project, params.source), params, overrides)

    @classmethod
    def for_dag(
        cls, project: Project, key: str, at: str, as_of: str | None, overrides: dict[str, Any]
    ) -> Self:
        """An entry of `nightly.datasets`, for the run that Airflow dates `at`."""
        nightly = project.params().nightly
        dataset, instant = nightly.dataset(key), pd.Timestamp(at).tz_convert(nightly.timezone)
        if not as_of and dataset.reveal_from:
            first = Experiment(project, "schedule").remember(
                f"first_night.{key}", str(instant.date())
            )
            nights = instant.date() - pd.Timestamp(first).date()
            as_of = (moment(dataset.reveal_from, None, numeric=False) + nights).isoformat()
        own = {
            "data.source": dataset.source,
            "data.as_of": as_of or instant.isoformat(),
            "data.name": dataset.name,
        }
        job = cls.of(project, dataset.set | overrides | own)
        return replace(job, scheduled=True, revealed=bool(dataset.reveal_from))

    def updated(self, overrides: dict[str, Any]) -> Self:
        new = self.of(self.project, self.overrides | overrides)
        return replace(self, source=new.source, params=new.params, overrides=new.overrides)

    @property
    def registry(self) -> Registry:
        assert self.params.name, "call named() or existing() first"
        return Registry(self.project, self.params.name)

    @property
    def kept(self) -> dict[str, Any]:
        return {key: value for key, value in self.overrides.items() if KEPT.match(key)}

    def model_tags(self) -> dict[str, str]:
        """What later commands find this job's model by."""
        shape = {key: self.params.get(key) for key in SHAPE}
        known = {
            "source": self.source.shown,
            "shape": shape,
            "kept": self.kept,
            "revealed": self.revealed,
        }
        return {"dataset": self.source.dataset, "job": json.dumps(known, ensure_ascii=False)}

    def _registered(self) -> list[Known]:
        ours = [model for model in registered_models(self.project) if "job" in model.tags]
        return [
            Known(model.name, model.tags["dataset"], **json.loads(model.tags["job"]))
            for model in ours
        ]

    def _candidates(self, shape: list[str]) -> list[Known]:
        """The models that this job may mean: the one it names, or its source's that agree on `shape`."""
        if self.params.name:
            return [model for model in self._registered() if model.name == self.params.name]
        models = [
            model
            for model in self._registered()
            if model.dataset == self.source.dataset
            and all(model.shape[key] == self.params.get(key) for key in shape)
            and (model.revealed == self.revealed or not self.scheduled)
        ]
        preferences: list[Callable[[Known], Any]] = [
            lambda model: model.source == self.source.shown,
            lambda model: model.revealed == self.revealed,
            lambda model: re.match(rf"{model.dataset}(-nightly)?-(M|S|MS)-", model.name),
        ]
        for preferred in preferences:
            models = list(filter(preferred, models)) or models
        return models

    def _one_of(self, models: list[Known]) -> Known:
        if len(models) > 1:
            names = listed((model.name for model in models), 20)
            raise InformerError(
                f"{self.source.shown} has several models; pick one with --name: {names}."
            )
        return models[0]

    def _inheriting(self, model: Known) -> Self:
        if self.scheduled:
            return self
        source = {"data.source": model.source} if self.params.name else {}
        return self.updated(source | model.kept | self.overrides)

    def existing(self) -> Self:
        """For a command that needs a model: with its name, its kept overrides and its source."""
        if models := self._candidates(
            [key for key in SHAPE if key in self.overrides or self.scheduled]
        ):
            model = self._one_of(models)
            return self._inheriting(model).updated({"data.name": model.name})
        others = [model.name for model in self._registered()]
        if self.params.name and others:
            raise unknown("registered model", self.params.name, others)
        hint = f" (registered: {listed(others)}; --name picks one)" if others else ""
        raise InformerError(
            f"{self.source.shown} has no model yet{hint}; `informer run` makes one."
        )

    def resumed(self) -> Self:
        """For another night: with the overrides that this source's model has kept, if it has one."""
        given = [key for key in SHAPE if key in self.overrides]
        models = [
            model for model in self._candidates(given) if self.params.name or not model.revealed
        ]
        if self.scheduled or not models:  # a new shape still reads the file as the others do
            others = [] if self.scheduled else self._candidates([])[:1]
            kept = {
                key: value
                for model in others
                for key, value in model.kept.items()
                if key not in SHAPE
            }
            return self.updated(kept | self.overrides)
        plain = [model for model in models if set(model.kept) & set(SHAPE) <= set(given)]
        return self._inheriting(plain[0] if plain else self._one_of(models))

    def named(self, table: Table) -> Self:
        """With the name that this table's model gets. Another file of the same name cannot take it over."""
        if self.params.name:
            return self
        # Revealed nights lie before those of a run on the whole source, so they need a model of their own.
        dataset = self.source.dataset + "-nightly" * self.revealed
        job = self.updated({"data.name": model_name(dataset, table.schema, self.params.settings)})
        for model in job._candidates([]):
            owner = Source.named(self.project, model.source)
            present = (
                owner.entry is not None or "://" in owner.address or Path(owner.address).exists()
            )
            if present and owner.shown != self.source.shown:
                raise InformerError(
                    f"{model.name} forecasts {owner.shown}; give {self.source.shown} a model of "
                    f"its own with --name, or pass --name {model.name} if it is the same data."
                )
        return job

    def cut_off(self, clock: Clock) -> pd.Timestamp | None:
        """`as_of`, by the data's wall clock."""
        if not self.params.as_of:
            return None
        return moment(self.params.as_of, clock.timezone, clock.numeric).tz_localize(None)

    def require_not_ended(self, table: Table) -> None:
        now, clock = self.cut_off(table.schema.clock), table.schema.clock
        if self.revealed and now and (now - table.last_row).total_seconds() > DAY + clock.seconds:
            raise InformerError(
                f"{self.source.shown} ends at {clock.show(table.last_time)}, and every day of it "
                "has been revealed; pause its DAGs."
            )
