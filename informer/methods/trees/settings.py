"""Settings of the `trees` method."""

from pydantic import Field

from informer.settings import ModelSettings


class TreeSettings(ModelSettings):
    n_trees: int = Field(250, ge=1, description="The most trees behind the median.")
    n_leaves: int = Field(48, ge=2, description="The most leaves of a tree.")
    n_samples: int = Field(120_000, ge=100, description="The most points that trees learn from.")
