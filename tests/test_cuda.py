"""These need a GPU, and only `informer`: python -m pytest --noconftest tests/test_cuda.py"""

import pytest
import torch
from pandas.testing import assert_frame_equal

from informer import Forecaster
from informer.nn import step
from tests.data import TINY, hourly

NETWORK = {"preset": "informer", "paths": "network"}
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize(
    "settings", [{}, NETWORK, {"preset": "paper"}, {"preset": "ridge"}], ids=str
)
def test_a_model_trained_on_a_gpu_forecasts_the_same_on_a_cpu(settings, tmp_path):
    frame = hourly()
    frame.loc[100:103, "load"] = None
    model = Forecaster(**TINY, **settings).fit(frame)
    assert model.model.method.device.startswith("cuda")
    model.save(tmp_path)
    assert_frame_equal(
        Forecaster.load(tmp_path).predict(frame), model.predict(frame), rtol=1e-3, atol=1e-2
    )


@pytest.mark.parametrize("settings", [NETWORK, {"preset": "paper"}], ids=str)
def test_a_captured_graph_trains_as_eager_steps_do(settings, monkeypatch):
    options = (
        TINY | settings | {"max_steps": 60, "dropout": 0, "attn": "full", "precision": "float32"}
    )
    captured = Forecaster(**options).fit(hourly()).model.validation["mse"]
    monkeypatch.setattr(step, "EAGER_STEPS", 10**9)
    assert Forecaster(**options).fit(hourly()).model.validation["mse"] == pytest.approx(
        captured, rel=0.02
    )
