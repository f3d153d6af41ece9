"""What a command is about: a source, the settings for it, and the registered model that they make."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from informer import InformerError
from informer.clock import DAY, Clock
from informer.settings import listed, unknown
from informer.stamps import moment
from informer.table import Table
from pipeline.naming import model_name
from pipeline.params import Params
from pipeline.project import Project
from pipeline.registry import Registry, registered_models
from pipeline.sources import Source
from pipeline.tracking import Experiment

# Overrides that say how to read a source and what to forecast stay with its model.
KEPT = re.compile(r"data\.(?!source$|as_of$)|window\.pred_len$")
SHAPE = ("window.pred_len", "data.features", "data.target")


@dataclass(frozen=True)
class Job:
    project: Project
    source: Source
    params: Params
    overrides: dict[str, Any]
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
    def scheduled(
        cls, project: Project, key: str, at: str, as_of: str | None, overrides: dict[str, Any]
    ) -> Self:
        """An entry of `nightly.datasets`, for the run that Airflow dates `at`."""
        nightly = project.params().nightly
        dataset, instant = nightly.dataset(key), pd.Timestamp(at).tz_convert(nightly.timezone)
        if not as_of and dataset.reveal_from:
            first = Experiment(project, "schedule").remember(
                f"first_night.{key}", str(instant.date())
            )
            as_of = (
                pd.Timestamp(dataset.reveal_from) + (instant.date() - pd.Timestamp(first).date())
            ).isoformat()
        own = {
            "data.source": dataset.source,
            "data.as_of": as_of or instant.isoformat(),
            "data.name": dataset.name,
        }
        return replace(
            cls.of(project, dataset.set | overrides | own), revealed=bool(dataset.reveal_from)
        )

    def updated(self, overrides: dict[str, Any]) -> Self:
        return replace(
            self.of(self.project, self.overrides | overrides),
            backfill=self.backfill,
            revealed=self.revealed,
        )

    def _models(self) -> dict[str, dict[str, Any]]:
        """This source's registered models that fit the command, each with its kept overrides."""
        models = {model.name: model.tags for model in registered_models(self.project)}
        if self.params.name:
            names = [self.params.name] * (self.params.name in models)
        else:
            names = [
                name for name, tags in models.items() if tags.get("dataset") == self.source.dataset
            ]
            names = [
                name for name in names if models[name].get("source") == self.source.shown
            ] or names
        kept = {name: json.loads(models[name].get("settings", "{}")) for name in names}
        return {
            name: own for name, own in kept.items() if self.params.name or self._same_shape(own)
        }

    def _same_shape(self, kept: dict[str, Any]) -> bool:
        theirs = self.project.params().updated(kept)
        return all(
            theirs.get(key) == self.params.get(key) for key in SHAPE if key in self.overrides
        )

    def resumed(self) -> Self:
        """For another night: with the overrides that this source's model has kept."""
        models = self._models() or {
            name: {key: value for key, value in kept.items() if key not in SHAPE}
            for name, kept in replace(self, overrides={})._models().items()
        }
        plain = [
            kept
            for kept in models.values()
            if not (kept.keys() - self.overrides.keys()) & set(SHAPE)
        ]
        if len(models) > 1 and not plain:
            raise self._several(models)
        kept = next(iter(plain or models.values()), {})
        return self.updated(
            {key: value for key, value in kept.items() if key not in self.overrides}
        )

    def existing(self) -> Self:
        """For a command that needs a model: with its name, its kept overrides and its source."""
        models = self._models()
        if not models and self.params.name:
            raise unknown(
                "registered model",
                self.params.name,
                [model.name for model in registered_models(self.project)],
            )
        if not models:
            others = [model.name for model in registered_models(self.project)]
            hint = f" (registered: {listed(others)}; --name picks one)" if others else ""
            raise InformerError(
                f"{self.source.shown} has no model yet{hint}; `informer run` makes one."
            )
        if len(models) > 1:
            raise self._several(models)
        ((name, kept),) = models.items()
        record = Registry(self.project, name).record()
        source = {"data.source": record.tags["source"]} if record and self.params.name else {}
        return self.updated(source | kept | self.overrides | {"data.name": name})

    def _several(self, models: dict[str, Any]) -> InformerError:
        return InformerError(
            f"{self.source.shown} has several models; pick one with --name: {listed(models, 20)}."
        )

    def named(self, table: Table) -> Self:
        """With the name that this table's model gets. Another file of the same name cannot take it over."""
        if self.params.name:
            return self
        name = model_name(self.source.dataset, table.schema, self.params.settings)
        record = Registry(self.project, name).record()
        owner = Source.named(self.project, record.tags["source"]) if record else self.source
        if owner.shown != self.source.shown and (
            owner.entry is not None or "://" in owner.address or Path(owner.address).exists()
        ):
            raise InformerError(
                f"{name} forecasts {owner.shown}; give {self.source.shown} a model of its own "
                f"with --name, or pass --name {name} if it is the same data."
            )
        return self.updated({"data.name": name})

    @property
    def registry(self) -> Registry:
        assert self.params.name, "call named() or existing() first"
        return Registry(self.project, self.params.name)

    @property
    def kept(self) -> dict[str, Any]:
        return {
            key: value
            for key, value in self.overrides.items()
            if KEPT.match(key) and key != "data.name"
        }

    def require_not_ended(self, table: Table) -> None:
        now, clock = self.cut_off(table.schema.clock), table.schema.clock
        if self.revealed and now and (now - table.last_row).total_seconds() > DAY + clock.seconds:
            raise InformerError(
                f"{self.source.shown} ends at {clock.show(table.last_time)}, and every day of it "
                "has been "
                "revealed; pause its DAGs, or set an earlier reveal_from under another name."
            )

    def cut_off(self, clock: Clock) -> pd.Timestamp | None:
        """`as_of`, by the data's wall clock."""
        if not self.params.as_of:
            return None
        return moment(self.params.as_of, clock.timezone, clock.numeric).tz_localize(None)
