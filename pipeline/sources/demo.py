"""The `demo` source. It is generated: a year of hourly load for three districts, and the weather."""

import numpy as np
import pandas as pd


def generate(seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    times = pd.date_range("2024-01-01", "2024-12-31 23:00", freq="h")
    hour, workday = times.hour.to_numpy(), times.day_of_week < 5

    def drift(hours: float) -> np.ndarray:
        """Noise of deviation one that takes about `hours` to forget."""
        wander = pd.Series(random.normal(size=len(times) + 2000)).ewm(span=hours).mean()[2000:]
        return np.asarray(wander / wander.std())

    def peak(at: float | np.ndarray, width: float) -> np.ndarray:
        return np.asarray(np.exp(-(((hour - at) / width) ** 2)))

    winter = np.cos(2 * np.pi * (times.day_of_year.to_numpy() - 15) / 366)
    temperature = 12 - 9 * winter + 7 * (peak(15, 5) - 0.4) + 3 * drift(120)
    felt = pd.Series(temperature).ewm(span=12).mean().to_numpy()  # buildings follow the air slowly
    heating, cooling = np.maximum(14 - felt, 0), np.maximum(felt - 21, 0)
    loads = {
        "homes_mw": 30
        + 12 * peak(np.where(workday, 7.5, 10), 2)
        + 22 * peak(19, 3)
        + 1.3 * heating
        + cooling,
        "offices_mw": 14
        + (26 + 2 * cooling) * peak(13, 4.5) * np.where(workday, 1, 0.2)
        + 0.4 * heating,
        "factory_mw": 35 + 18 * workday * ((hour >= 6) & (hour < 22)) + 2 * drift(300),
    }
    noisy = {name: load * (1 + 0.03 * drift(6)) for name, load in loads.items()}
    return (
        pd.DataFrame({"temperature_c": temperature, **noisy})
        .round(2)
        .set_index(times.rename("time"))
        .reset_index()
    )
