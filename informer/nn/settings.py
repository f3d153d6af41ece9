"""Settings of the Informer network and of its optimiser, under the paper's own names.

This module imports no PyTorch, so settings can be checked at once.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from informer.settings import ModelSettings, OneOrMore, TrainSettings

Width = Annotated[int, Field(ge=2, description="The width of a token.")]
Heads = Annotated[int, Field(ge=1, description="The number of attention heads.")]
FeedForward = Annotated[int, Field(ge=1, description="The width inside a feed-forward block.")]
Factor = Annotated[
    int, Field(ge=1, description="ProbSparse attends with factor * ln(length) queries.")
]
Dropout = Annotated[float, Field(ge=0, lt=1, description="The share dropped in training.")]
Mix = Annotated[
    bool, Field(description="Whether the decoder mixes heads and steps, as the authors' code does.")
]
PreNorm = Annotated[bool, Field(description="Whether to normalise before a block, not after it.")]

MaxSteps = Annotated[int | None, Field(ge=1, description="The most optimiser steps.")]
Epochs = Annotated[int, Field(ge=1, description="The most passes over the training windows.")]
BatchSize = Annotated[int, Field(ge=1, description="The windows in one optimiser step.")]
LearningRate = Annotated[float, Field(ge=0, description="The highest learning rate.")]
Optimiser = Annotated[
    Literal["adam", "muon"], Field(description="Adam, or Muon for the hidden layers' matrices.")
]
Schedule = Annotated[
    Literal["cosine", "halving"], Field(description="How the learning rate falls.")
]
Patience = Annotated[
    int, Field(ge=1, description="The rounds without a better validation score that end training.")
]


class NetworkSettings(ModelSettings):
    """The defaults are the paper's."""

    d_model: Width = 512
    n_heads: Heads = 8
    e_layers: OneOrMore[Annotated[int, Field(ge=1)]] = Field(
        (2,), description="The encoder's layers. A list of depths makes an InformerStack."
    )
    d_layers: int = Field(1, ge=1, description="The decoder's layers.")
    d_ff: FeedForward = 2048
    factor: Factor = 5
    dropout: Dropout = 0.05
    attn: Literal["prob", "full"] = Field("prob", description="ProbSparse or full attention.")
    embed: Literal["timeF", "fixed", "learned"] = Field(
        "timeF", description="How the calendar is embedded."
    )
    activation: Literal["gelu", "relu"] = Field("gelu", description="Of the feed-forward blocks.")
    distil: bool = Field(True, description="Whether to halve the sequence between encoder layers.")
    mix: Mix = True
    pre_norm: PreNorm = False

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.d_model % self.n_heads:
            raise ValueError(
                f"model.d_model ({self.d_model}) must be a multiple of "
                f"model.n_heads ({self.n_heads})."
            )
        return self


class OptimiserSettings(TrainSettings):
    """The defaults are the paper's. Training ends at `max_steps` or after `epochs`."""

    max_steps: MaxSteps = None
    epochs: Epochs = 6
    batch_size: BatchSize = 32
    learning_rate: LearningRate = 1e-4
    optimiser: Optimiser = "adam"
    schedule: Schedule = "halving"
    patience: Patience = 3
    clip: float = Field(1.0, gt=0, description="The largest norm of the gradient.")
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="Of training. auto is bfloat16 where the hardware has it."
    )
