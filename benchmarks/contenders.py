"""One training step and one forward pass of each Informer, at the paper's size, on random data."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from informer.data import Split
from informer.features import Panel, Scaler
from informer.methods import choose_shape, parse_keywords
from informer.methods.paper.method import PaperInformer
from informer.nn.step import Step
from informer.nn.windows import Windows
from informer.reading import read

BATCH, CHANNELS = 32, 7
Lengths = tuple[int, int, int]  # seq_len, label_len, pred_len


class Contender(NamedTuple):
    train: Callable[[], object]
    infer: Callable[[], object]


def ours(lengths: Lengths, device: torch.device, precision: str) -> Contender:
    """The product's own step, which also gathers its batch and clips its gradients."""
    window = dict(zip(("seq_len", "label_len", "pred_len"), lengths, strict=True))
    settings = parse_keywords({"preset": "paper", "precision": precision, **window})
    times = pd.date_range("2024-01-01", periods=8000, freq="h")
    table = read(
        pd.DataFrame(np.random.default_rng(0).normal(size=(8000, CHANNELS)), times), settings.data
    )
    split = Split.by_horizon(table, lengths[2], gate=False)
    panel = Panel.of(table, Scaler.fit(table, split.train.ends, None))
    train = settings.train.changed(device=str(device))
    model = PaperInformer(settings.model, train, choose_shape(settings, panel, split))
    windows = Windows(panel, device)
    samples = model.samples(windows, split.train)
    loss, predict = model.objective(samples), model.predictor(windows)
    indices = windows.tensor(samples.indices[::100][:BATCH])
    step = Step(model.network, lambda chosen: loss(samples.batch(chosen)), model.train_settings)
    return _modes(model, lambda: step(indices, 1e-4), lambda: predict(samples.batch(indices)))


def transformers(lengths: Lengths, device: torch.device, precision: str) -> Contender:
    """It has no start token. Inference is one teacher-forced pass: its `generate` goes step by step."""
    from transformers import InformerConfig, InformerForPrediction

    seq_len, _, pred_len = lengths
    sizes = {
        "d_model": 512,
        "encoder_layers": 2,
        "decoder_layers": 1,
        "sampling_factor": 5,
        "dropout": 0.05,
    }
    # By default it skips layers at random, and the best of several steps would be one that did.
    each = {"attention_heads": 8, "ffn_dim": 2048, "layerdrop": 0.0}
    sizes |= {f"{side}_{key}": each[key] for side in ("encoder", "decoder") for key in each}
    config = InformerConfig(
        prediction_length=pred_len,
        context_length=seq_len,
        input_size=CHANNELS,
        lags_sequence=[1],
        num_time_features=4,
        **sizes,
    )
    model = InformerForPrediction(config).to(device)
    shapes = {
        "past_values": (seq_len + 1, CHANNELS),
        "past_time_features": (seq_len + 1, 4),
        "future_values": (pred_len, CHANNELS),
        "future_time_features": (pred_len, 4),
    }
    inputs = {name: torch.randn(BATCH, *shape, device=device) for name, shape in shapes.items()}
    inputs["past_observed_mask"] = torch.ones_like(inputs["past_values"])
    return _peer(model, lambda: model(**inputs).loss, device, precision)


def neuralforecast(lengths: Lengths, device: torch.device, precision: str) -> Contender:
    """One channel, as it has no more, and without its Lightning loop."""
    logging.disable(logging.INFO)
    from neuralforecast.models import Informer

    seq_len, label_len, pred_len = lengths
    share = min(label_len, seq_len - 1) / seq_len  # it refuses a start token as long as the input
    model = Informer(
        pred_len,
        seq_len,
        decoder_input_size_multiplier=share,
        hidden_size=512,
        factor=5,
        n_head=8,
        conv_hidden_size=2048,
        futr_exog_list=list("abcd"),
    ).to(device)
    inputs = {
        "insample_y": torch.randn(BATCH, seq_len, 1, device=device),
        "futr_exog": torch.randn(BATCH, seq_len + pred_len, 4, device=device),
    }
    return _peer(model, lambda: model(inputs).float().square().mean(), device, precision)


def _peer(
    model: nn.Module, loss: Callable[[], Tensor], device: torch.device, precision: str
) -> Contender:
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)

    def train() -> None:
        optimizer.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16"):
            value = loss()
        value.backward()
        optimizer.step()

    return _modes(model, train, loss)


def _modes(model: nn.Module, train: Callable[[], object], infer: Callable[[], object]) -> Contender:
    return Contender(
        lambda: (model.train(), train()), torch.no_grad()(lambda: (model.eval(), infer()))
    )
