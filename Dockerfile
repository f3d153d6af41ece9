# Airflow's services and the workers. On Linux, PyPI's torch includes CUDA, so one image serves both.
FROM python:3.11.18-slim-bookworm

# LightGBM needs libgomp.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 1000 informer && pip install --no-cache-dir uv
WORKDIR /package
COPY pyproject.toml constraints.txt README.md LICENSE params.yaml dvc.yaml .dvcignore .gitignore ./
COPY .dvc/config .dvc/.gitignore .dvc/
COPY data/catalogue.yaml data/
COPY dags dags
COPY informer informer
COPY pipeline pipeline
RUN uv pip install --system --no-cache --compile-bytecode -c constraints.txt '.[cluster]' \
    && informer init /project && chown -R informer /project

USER informer
WORKDIR /project
