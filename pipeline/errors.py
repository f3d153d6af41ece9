"""Errors by what should happen next. The exit code tells Airflow whether to try again."""

import re

from informer.errors import InformerError

MISTAKE = 2  # the same attempt would fail in the same way
PASSING = 75  # EX_TEMPFAIL
STORAGE_LIBRARIES = (
    "sqlite3",
    "sqlalchemy",
    "safetensors",
    "safetensors_rust",
    "botocore",
    "aiohttp",
)


class PassingFault(InformerError):
    """Something outside is unreachable, full or half written, and a later attempt may succeed."""


def explained(error: BaseException) -> InformerError | None:
    """The error as a message for a person, or None if it is a fault of this program."""
    if isinstance(error, InformerError):
        return error
    origin = type(error).__module__.partition(".")[0]
    text = re.sub(r"(?<=://)[^/\s]*@", "", " ".join(str(error).split()))[:400]
    if origin == "mlflow" and re.search(
        "UNAUTHENTICATED|PERMISSION_DENIED|DOES_NOT_EXIST|error code 40[13]",
        f"{getattr(error, 'error_code', '')} {text}",
    ):
        return InformerError(f"MLflow refused ({text}); check the name, or the credentials.")
    if origin == "mlflow" and "No such artifact" in text:
        return InformerError(
            f"MLflow has lost a file ({text}); restore its artifacts from a backup."
        )
    if origin == "mlflow":
        return PassingFault(
            f"MLflow failed ({text}); check the server or its disk, and repeat the command."
        )
    if isinstance(error, OSError) or origin in STORAGE_LIBRARIES:
        return PassingFault(
            f"Reading or writing failed ({text}); check disk space, permissions and the network, "
            "and repeat the command."
        )
    return None
