# Preprocess, train and serve from a folder on the host. docs/deployment.md lists the variables.
#   export KITH_TOKEN=$(openssl rand -hex 32)
#   mkdir -p artifacts && KITH_USER=$(id -u):$(id -g) docker compose up --build serve

x-folder: &folder
  type: bind
  source: ${KITH_FOLDER:-./artifacts}
  target: /data
  bind:
    create_host_path: false # Docker would make it as root, and the jobs could not write to it

x-job: &job
  build: .
  init: true
  user: ${KITH_USER:-1000:1000}
  volumes: [*folder]

x-after-training: &after-training
  depends_on:
    train:
      condition: service_completed_successfully

services:
  preprocess:
    <<: *job
    command: preprocess --output data ${KITH_INPUT:-}

  train:
    <<: *job
    command: train --model ${KITH_MODEL:-danser} --data data --output ${KITH_MODEL:-danser}
    depends_on:
      preprocess:
        condition: service_completed_successfully

  # The page shows personal data, so the port is published on the host's loopback only.
  # Other services of this project reach it at http://serve:8501 and serve:8500. It does not start without a token.
  serve:
    <<: [*job, *after-training]
    command: serve --run ${KITH_MODEL:-danser} --host 0.0.0.0 --explain --allow-host serve
    environment: [KITH_TOKEN]
    ports: ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8501/readyz')"]
      interval: 10s
      start_period: 60s
    volumes:
      - <<: *folder
        read_only: true

  # It checks no token. Instead of `serve`: docker compose up --build tf-serving
  tf-serving:
    <<: [*job, *after-training]
    profiles: [tf-serving]
    build:
      context: .
      target: tf-serving
    entrypoint: tensorflow_model_server
    command: >-
      --port=8500 --rest_api_port=8501
      --model_name=${KITH_MODEL:-danser} --model_base_path=/data/${KITH_MODEL:-danser}/export
    ports: ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]
    volumes:
      - <<: *folder
        read_only: true
