# One image for Ray's head, its workers and the MLflow server. From the root of a clone:
#   docker build --file docker/Dockerfile --tag lspray:local .
# The base must be Debian with Python 3.11 or newer, and a pip that may install for all users.
ARG BASE=python:3.11-slim-bookworm
FROM $BASE

# KubeRay's probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home lspray \
    && install --directory --owner lspray --group lspray /srv/store /srv/artifacts

COPY LICENSE README.md constraints.txt pyproject.toml /opt/source/
COPY dashboards /opt/source/dashboards
COPY jobs /opt/source/jobs
COPY lspray /opt/source/lspray
# For images, text and neural models: --build-arg EXTRAS=postgres,s3,torch
ARG EXTRAS=postgres,s3
RUN pip install --no-cache-dir --constraint /opt/source/constraints.txt "/opt/source[$EXTRAS]"

COPY docker/bin /usr/local/bin
COPY docker/ray_bootstrap_config.yaml /home/lspray/

# Neither Ray nor MLflow calls out. MLflow's job runner, which lspray does not use, would take gigabytes.
ENV HOME=/home/lspray \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL="" \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
    DO_NOT_TRACK=true

USER 1000:1000
WORKDIR /home/lspray
RUN warm-kernels
CMD ["lspray", "--help"]
