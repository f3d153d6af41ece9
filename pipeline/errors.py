"""Errors by what should happen next. The exit code tells Airflow whether to try again."""

import re
from http import HTTPStatus

from informer.errors import InformerError

MISTAKE = 2  # the same attempt would fail in the same way
PASSING = 75  # EX_TEMPFAIL
LONGEST_QUOTE = 400  # of a library's message
LOGIN_OR_QUERY = re.compile(r"(?<=://)\S*@|\?\S*=\S*")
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


class LostFiles(InformerError):
    """MLflow knows a version or a run, and its files are gone."""


def explained(error: BaseException) -> InformerError | None:
    """The error as a message for a person, or None if it is a fault of this program."""
    if isinstance(error, InformerError):
        return error
    library = type(error).__module__.partition(".")[0]
    text = LOGIN_OR_QUERY.sub("", " ".join(str(error).split()))[:LONGEST_QUOTE]
    if library == "mlflow":
        return _from_mlflow(error, text)
    if isinstance(error, OSError) or library in STORAGE_LIBRARIES:
        return PassingFault(
            f"Reading or writing failed ({text}); check disk space, permissions and the network, "
            "and repeat the command."
        )
    return None


def _from_mlflow(error: BaseException, text: str) -> InformerError:
    from mlflow.exceptions import MlflowException

    status = error.get_http_status_code() if isinstance(error, MlflowException) else None
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return InformerError(
            f"MLflow refused ({text}); check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
        )
    if status == HTTPStatus.NOT_FOUND:
        return InformerError(f"MLflow has no such thing ({text}); check the name or the id.")
    return PassingFault(
        f"MLflow failed ({text}); check the server or its disk, and repeat the command."
    )
