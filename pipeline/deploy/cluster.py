"""One-shot initialisation of the compose stack. Repeating it changes nothing."""

import os

import fsspec
import sqlalchemy

from pipeline.deploy.services import prepare_airflow
from pipeline.project import Project

DATABASES = ("airflow", "mlflow", "mlflow_auth")


def prepare(project: Project) -> None:
    assert project.lock_uri, "the compose file sets INFORMER_LOCK_URI"
    with sqlalchemy.create_engine(
        project.lock_uri, isolation_level="AUTOCOMMIT"
    ).connect() as server:
        present = set(server.scalars(sqlalchemy.text("SELECT datname FROM pg_database")))
        for name in set(DATABASES) - present:
            server.execute(sqlalchemy.text(f"CREATE DATABASE {name}"))
    system, path = fsspec.url_to_fs(project.store)
    system.makedirs(path, exist_ok=True)  # on S3, this makes the bucket
    person = ["--firstname=Informer", "--lastname=Admin", "--email=admin@localhost", "--role=Admin"]
    admin = [
        "users",
        "create",
        "--username=admin",
        f"--password={os.environ['ADMIN_PASSWORD']}",
        *person,
    ]
    prepare_airflow(os.environ, admin)
