"""What the methods that compute with PyTorch share: a device, a seed, batches and a weights file."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from informer.data import Rows
from informer.features import Panel, Shape
from informer.methods.base import Forecast, Method
from informer.nn.device import choose_device
from informer.nn.memory import reused_memory
from informer.nn.windows import Predict, Windows
from informer.settings import ModelSettings, TrainSettings

WEIGHTS = "weights.safetensors"
SERIES_IN_A_BATCH = 512


class TorchMethod(Method, nn.Module):
    """Everything that is learned is a parameter or a buffer, so the state dict is the model."""

    def __init__(self, settings: ModelSettings, train: TrainSettings, shape: Shape) -> None:
        super().__init__(settings, train, shape)
        self.device = str(choose_device(train.device))
        with self.seeded():
            self.build()
        self.to(self.device).eval()

    @abstractmethod
    def build(self) -> None:
        """Makes the parameters and buffers."""

    @abstractmethod
    def predictor(self, windows: Windows) -> Predict:
        """The forecast function for these rows, with what all batches share worked out once."""

    @property
    def windows_in_a_batch(self) -> int:
        return max(1, SERIES_IN_A_BATCH // self.shape.n_targets)

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """Random numbers follow from the seed, and the caller's own are left as they were."""
        with torch.random.fork_rng([] if self.device == "cpu" else [self.device]):
            torch.manual_seed(self.train_settings.seed)
            yield

    def predict(self, panel: Panel, origins: Rows, levels: Sequence[float]) -> Forecast:
        windows = Windows(panel, self.device)
        scaled = self.in_batches(self.predictor(windows), windows, origins)
        return Forecast(panel.in_units(scaled.cpu().numpy(), origins))

    @torch.no_grad()
    @reused_memory()
    def in_batches(self, predict: Predict, windows: Windows, origins: Rows) -> Tensor:
        chunks = windows.tensor(origins).split(self.windows_in_a_batch)
        return torch.cat([predict(windows.whole(chunk)) for chunk in chunks])

    def save(self, folder: Path) -> None:
        weights = {name: value.contiguous() for name, value in self.state_dict().items()}
        save_file(weights, folder / WEIGHTS)

    def load(self, folder: Path) -> None:
        self.load_state_dict(load_file(folder / WEIGHTS))
