# docker build -t kith .                                  the CPU job image
# docker build -t kith-gpu --target gpu .                 the same, with CUDA's libraries
# docker build -t kith-tf-serving --target tf-serving .   TensorFlow Serving, for a mounted export

FROM python:3.14-slim-bookworm AS base

# Dependencies have a layer of their own, so that a change to Kith rebuilds in seconds.
FROM base AS dependencies
ENV PATH=/opt/kith/bin:$PATH
WORKDIR /source
COPY requirements.lock .
RUN python -m venv /opt/kith \
    && pip install --no-cache-dir --requirement requirements.lock \
    && rm -rf /opt/kith/lib/python3.14/site-packages/tensorflow/include

FROM dependencies AS cpu-packages
COPY . .
RUN pip install --no-cache-dir --no-deps .

FROM cpu-packages AS gpu-packages
# The locked packages stay as they are; TensorFlow chooses the versions of the CUDA libraries.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[gpu]"

FROM base AS job
RUN useradd --uid 1000 --no-create-home kith && install --directory --owner kith /data
# Any user can write to this HOME, so `--user` may name whoever owns the mounted folder.
ENV PATH=/opt/kith/bin:$PATH HOME=/tmp
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["kith"]
CMD ["--help"]

# Mount a model base path at /models/kith. Batching is off: docs/deployment.md says when it is safe.
FROM tensorflow/serving:2.22.0 AS tf-serving
COPY deploy/batching.config /etc/kith/
ENV MODEL_NAME=kith
USER 1000:1000

FROM job AS gpu
COPY --from=gpu-packages /opt/kith /opt/kith

FROM job AS cpu
COPY --from=cpu-packages /opt/kith /opt/kith
