"""Settings of the `informer` method: a much smaller network than the paper's, trained briefly."""

from typing import Literal

from pydantic import Field

from informer.nn import settings as network


class PatchedSettings(network.NetworkSettings):
    d_model: network.Width = 48
    n_heads: network.Heads = 4
    d_ff: network.FeedForward = 96
    factor: network.Factor = 3
    dropout: network.Dropout = 0.0
    mix: network.Mix = False
    pre_norm: network.PreNorm = True
    quantile_head: bool = Field(
        True, description="Whether the network gives the quantiles, in place of calibration alone."
    )
    identity: bool = Field(
        True, description="Whether the network is told the date, and which series it is reading."
    )
    paths: Literal["both", "linear", "network"] = Field(
        "both", description="Whether the linear path forecasts, or the network, or both."
    )


class PatchedTraining(network.OptimiserSettings):
    max_steps: network.MaxSteps = 500
    epochs: network.Epochs = 12
    batch_size: network.BatchSize = 128
    learning_rate: network.LearningRate = 4e-3
    optimiser: network.Optimiser = "muon"
    schedule: network.Schedule = "cosine"
    patience: network.Patience = 4
