"""The network against outputs of the paper's own implementation (see reference/README.md)."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from informer.methods import parse_keywords
from informer.nn import attention
from informer.nn.network import Distil, Informer, Layer, recorded_attention

FILES = sorted((Path(__file__).parent / "reference").glob("*.npz"))
CALENDAR = ("month", "day", "weekday", "hour", "minute")


def load_weights(network, theirs):
    """Moves each of the authors' tensors to its place, and leaves none over."""

    def copy(module, name):
        for key, ours in module.state_dict().items():
            tensor = theirs.pop(f"{name}.{key}")
            ours.copy_(tensor.mT.flatten(1) if tensor.ndim == 3 else tensor)

    def copy_attention(module, name):
        for key, ours in module.qkv.state_dict().items():
            parts = [f"{name}.{part}_projection.{key}" for part in ("query", "key", "value")]
            ours.copy_(torch.cat([theirs.pop(part) for part in parts]))
        copy(module.out, f"{name}.out_projection")

    def copy_layer(layer, name):
        copy_attention(layer.attention, name + (".self_attention" if layer.cross else ".attention"))
        if layer.cross:
            copy_attention(layer.cross, f"{name}.cross_attention")
        copy(layer.up, f"{name}.conv1")
        copy(layer.down, f"{name}.conv2")
        for i, norm in enumerate(layer.norms, 1):
            copy(norm, f"{name}.norm{i}")

    for embedding, name in [(network.embed_past, "enc"), (network.embed_future, "dec")]:
        copy(embedding.values, f"{name}_embedding.value_embedding.tokenConv")
        name += "_embedding.temporal_embedding"
        if embedding.model.embed == "timeF":
            copy(embedding.calendar, f"{name}.embed")
        for table, unit in zip(getattr(embedding, "tables", []), CALENDAR, strict=False):
            if embedding.model.embed == "fixed":
                torch.testing.assert_close(
                    table.data, theirs.pop(f"{name}.{unit}_embed.emb.weight")
                )
            else:
                table.data.copy_(theirs.pop(f"{name}.{unit}_embed.weight"))
    for i, encoder in enumerate(network.encoders):
        name = f"encoder.encoders.{i}" if len(network.encoders) > 1 else "encoder"
        for j, layer in enumerate(block for block in encoder if isinstance(block, Layer)):
            copy_layer(layer, f"{name}.attn_layers.{j}")
        for j, distil in enumerate(block for block in encoder if isinstance(block, Distil)):
            copy(distil.conv, f"{name}.conv_layers.{j}.downConv")
            copy(distil.norm, f"{name}.conv_layers.{j}.norm")
        copy(encoder[-1], f"{name}.norm")
    for i, layer in enumerate(network.decoder):
        copy_layer(layer, f"decoder.layers.{i}")
    copy(network.norm, "decoder.norm")
    copy(network.head, "projection")
    assert not theirs


def test_all_four_reference_files_are_here():
    assert len(FILES) == 4


@pytest.mark.parametrize("record", [False, True], ids=["plain", "with_maps"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_network_reproduces_the_authors_output(path, record, monkeypatch):
    stored = dict(np.load(path))
    config = json.loads(str(stored.pop("config")))
    stored = {key: torch.from_numpy(value) for key, value in stored.items()}
    n_in, n_out = config.pop("enc_in"), config.pop("c_out")
    del config["model"], config["freq"]
    settings = parse_keywords({"preset": "paper", **config})
    network = Informer(settings.model, n_in, n_out, stored["marks_enc"].shape[-1]).eval()
    weights = {key[8:]: value for key, value in stored.items() if key.startswith("weights.")}
    load_weights(network, weights)
    calls = iter(range(100))
    monkeypatch.setattr(attention, "sample_keys", lambda *_: stored[f"sampled_keys.{next(calls)}"])

    inputs = [stored[key] for key in ("x_enc", "marks_enc", "x_dec", "marks_dec")]
    with recorded_attention(network if record else torch.nn.Identity()) as maps:
        output = network(*inputs, keep=config["pred_len"])

    torch.testing.assert_close(output, stored["output"], atol=1e-5, rtol=0)
    if record:
        (first,) = maps["encoders.0.0.attention"]
        torch.testing.assert_close(first.sum(-1), torch.ones(2, 2, 48))
