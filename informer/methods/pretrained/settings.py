"""Settings of the `pretrained` method."""

from pydantic import Field

from informer.settings import ModelSettings


class PretrainedSettings(ModelSettings):
    weights: str = Field(
        "amazon/chronos-2", description="A Chronos-2 model: its name on the hub, or a folder."
    )
    revision: str | None = Field(
        None, description="The hub's branch, tag or commit. A fit pins the commit that it finds."
    )
    context: int = Field(2048, ge=16, description="The most steps that the pretrained model reads.")
