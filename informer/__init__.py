"""Informer for long-horizon forecasting: `Forecaster(pred_len=24).fit(frame).predict(frame)`."""

import os
from typing import TYPE_CHECKING, Any

from informer.errors import InformerError

if TYPE_CHECKING:
    from informer.forecaster import Forecaster

__all__ = ["Forecaster", "InformerError"]

# PyTorch's switch for huge pages, which it reads once. See also `memory`.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def __getattr__(name: str) -> Any:
    """PyTorch takes a second to import, and reading settings or tables does not need it."""
    if name != "Forecaster":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from informer.forecaster import Forecaster

    return Forecaster
