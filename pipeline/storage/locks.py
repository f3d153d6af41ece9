"""Locks that die with their process: a file on one machine, PostgreSQL's across several."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from filelock import FileLock

from pipeline.errors import PassingFault
from pipeline.project import Project


def file_lock(project: Project, name: str) -> FileLock:
    (project.state / "locks").mkdir(parents=True, exist_ok=True)
    return FileLock(project.state / "locks" / name, is_singleton=True)


def model_lock(project: Project, name: str) -> AbstractContextManager[None]:
    """Held by whoever changes a registered model's versions, aliases, forecasts or monitoring."""
    return lock(project, f"model-{name}")


@contextmanager
def lock(project: Project, name: str) -> Iterator[None]:
    """A process may take a lock that it already holds."""
    with file_lock(project, name) as held:
        if project.lock_uri is None or held.lock_counter > 1:
            yield
            return
        import sqlalchemy

        engine = sqlalchemy.create_engine(
            project.lock_uri, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
        )
        try:
            connection = engine.connect()
        except sqlalchemy.exc.OperationalError:
            raise PassingFault(
                f"The lock's database at {engine.url.host} does not answer."
            ) from None
        with connection:
            connection.execute(
                sqlalchemy.text("SELECT pg_advisory_lock(hashtext(:name))"), {"name": name}
            )
            yield
