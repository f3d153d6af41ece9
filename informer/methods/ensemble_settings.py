"""Settings of the ensembles. They hold their members' keys too, which each member checks."""

from typing import Annotated

from pydantic import ConfigDict, Field

from informer.settings import ModelSettings, OneOrMore, TrainSettings

Members = Annotated[OneOrMore[str], Field(min_length=1, description="The ensemble's methods.")]


class EnsembleSettings(ModelSettings):
    model_config = ConfigDict(extra="allow")

    members: Members = ("informer", "trees", "classical", "empirical")


class BestSettings(EnsembleSettings):
    members: Members = ("informer", "trees", "classical", "empirical", "pretrained")


class EnsembleTraining(TrainSettings):
    model_config = ConfigDict(extra="allow")
