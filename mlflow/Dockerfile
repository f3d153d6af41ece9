# The tracking server. It is built from the repository's root, to share its pinned versions.
FROM python:3.11.18-slim-bookworm

COPY constraints.txt /tmp/constraints.txt
RUN pip install --no-cache-dir -c /tmp/constraints.txt 'mlflow[auth]' boto3 psycopg2-binary \
    && useradd --create-home --uid 1000 mlflow
COPY mlflow/auth.ini /etc/mlflow/auth.ini

USER mlflow
WORKDIR /home/mlflow
