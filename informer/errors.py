"""The error that users see, and help in wording it."""

import difflib
from collections.abc import Iterable


class InformerError(Exception):
    """A mistake in data, settings or set-up. The message names the cause and the remedy."""


class ForecastWarning(UserWarning):
    """A forecast was made, but a series was left out of it, or a value was set aside."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InformerError:
    """An error for a mistyped name, with the nearest known one."""
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {listed(known, 20)}."
    return InformerError(f"There is no {kind} {name!r}. {hint}")


def listed(items: Iterable[object], most: int = 5) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
