"""What the HTML pages share. Each is one file with everything in it, so that it works offline."""

import math
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from informer.data import Values


def render(template: str, **facts: Any) -> str:
    loader = jinja2.PackageLoader("pipeline.reporting", "page")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return pages.get_template(template).render(**facts)


def axis(times: pd.Index) -> list[float]:
    """Plain numbers, or milliseconds by the data's own wall clock."""
    if isinstance(times, pd.DatetimeIndex):
        times = pd.Index(times.tz_localize(None).to_numpy("M8[ms]").astype(np.int64))
    return list(times.tolist())


def rounded(values: Values) -> list[float | None]:
    return [float(f"{value:.6g}") if math.isfinite(value) else None for value in values.tolist()]
