"""Settings of the `paper` method."""

from typing import Literal

from pydantic import Field

from informer.nn.settings import NetworkSettings


class PaperSettings(NetworkSettings):
    padding: Literal[0, 1] = Field(0, description="What the decoder reads in place of the future.")
