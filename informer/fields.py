"""From plain values, as YAML or JSON hold them, to a frozen dataclass whose fields are checked."""

import types
from collections.abc import Mapping
from dataclasses import field, fields
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from informer.errors import InformerError, unknown

T = TypeVar("T")


def at_least(minimum: float, default: Any, below: float = float("inf")) -> Any:
    """A numeric field with its allowed range."""
    return field(default=default, metadata={"range": (minimum, below)})


def without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def parse(group: type[T], values: Mapping[str, Any], prefix: str) -> T:
    """Builds a settings dataclass from plain values, checking keys, types and ranges."""
    hints, specs = get_type_hints(group), {spec.name: spec for spec in fields(group)}  # type: ignore[arg-type]
    parsed = {}
    for key, value in values.items():
        if key not in specs:
            raise unknown("setting", f"{prefix}.{key}", (f"{prefix}.{name}" for name in specs))
        try:
            parsed[key] = new = _convert(value, hints[key])
        except ValueError:
            wanted = _describe(hints[key])
            raise InformerError(f"{prefix}.{key} must be {wanted}, not {value!r}.") from None
        if new is not None and "range" in specs[key].metadata:
            low, high = specs[key].metadata["range"]
            if not all(low <= item < high for item in (new if isinstance(new, tuple) else [new])):
                limit = f" and below {high}" if high < float("inf") else ""
                raise InformerError(f"{prefix}.{key} must be at least {low}{limit}, not {value!r}.")
    return group(**parsed)


def _convert(value: Any, hint: Any) -> Any:
    origin, args = get_origin(hint), get_args(hint)
    many = isinstance(value, list | tuple)
    if origin in (Union, types.UnionType):
        for option in args:
            try:
                return _convert(value, option)
            except ValueError:
                continue
    elif origin is Literal and value in args:
        return value
    elif origin is tuple and args[-1] is ...:
        return tuple(_convert(item, args[0]) for item in (value if many else [value]))
    elif origin is tuple and many:
        return tuple(_convert(item, kind) for item, kind in zip(value, args, strict=True))
    elif origin is dict and isinstance(value, Mapping):
        return {str(key): _convert(item, args[1]) for key, item in value.items()}
    elif type(value) is hint or hint is Any:
        return value
    elif (hint, type(value)) in ((float, int), (float, str), (str, int)):
        return hint(value)  # YAML reads 1e-4 as text, and a column named 7 as a number
    raise ValueError(value)


def _describe(hint: Any) -> str:
    origin, args = get_origin(hint), [arg for arg in get_args(hint) if arg is not type(None)]
    if origin is Literal:
        return "one of " + ", ".join(map(repr, args))
    if origin is tuple:
        return f"{_describe(args[0])}, or a list" if args[-1] is ... else "[lowest, highest]"
    if origin is dict:
        return f"a mapping from names to {_describe(args[1])}"
    if origin:
        return " or ".join(map(_describe, args))
    words = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}
    return words.get(hint, "settings")
