#!/usr/bin/env bash
# Build the images with buildah, which needs no Docker engine, and run them. Run it as root; it needs about 30 GB.
# Usage: check-images.sh WORK_FOLDER [--stand-in] [cpu] [gpu]
#   cpu         run `retrain` in the CPU image, then serve from it with a token
#   gpu         check that TensorFlow in the GPU image opens every CUDA library, which needs no GPU
#   --stand-in  make the base image from debootstrap and your own build of Python 3.14, without an image registry
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$1" && cd "$1" && shift
export BUILDAH_ISOLATION=chroot
base=docker.io/library/python:3.14-slim-bookworm
port=${KITH_PORT:-18501}

builder() { buildah --root "$PWD/store" --runroot "$PWD/runroot" --storage-driver vfs "$@"; }

stand_in() {
  builder inspect --type image "$base" > /dev/null 2>&1 && return
  # Debian's own Python is too old, but brings the libraries that a build of 3.14 needs.
  debootstrap --variant=minbase --include=python3,ca-certificates bookworm rootfs
  cp -a "$(python3.14 -c 'import sys; print(sys.base_prefix)')"/{bin,lib} rootfs/usr/local/
  ln -sf python3.14 rootfs/usr/local/bin/python && chroot rootfs ldconfig
  cp /etc/ssl/certs/ca-certificates.crt rootfs/etc/ssl/certs/
  container=$(builder from scratch)
  builder add "$container" rootfs /
  builder config --env PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin --env LANG=C.UTF-8 \
    --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt "$container"
  builder commit --rm "$container" "$base"
}

# Build a target of the Dockerfile, and set `container` to a new one of it.
build() {
  builder build --target "$1" --tag "kith-$1" "$project"
  container=$(builder from --pull-never "kith-$1")
}

# A user that the image does not know, as whoever owns the mounted folder would be.
inside() { builder run --user 4321:4321 --volume "$PWD/shop:/data" "$@"; }

expect_status() {
  found=$(curl --silent --noproxy '*' --output /dev/null --write-out '%{http_code}' "${@:2}")
  [ "$found" = "$1" ] || { echo "expected the status $1, and got $found" >&2; exit 1; }
}

check_cpu() {
  build cpu
  printf 'folder = "nightly"\n[preprocess]\ndataset = "shop"\n' > shop/job.toml
  inside "$container" -- kith retrain --config job.toml
  serve=(kith serve --base nightly/models --run nightly/latest --host 0.0.0.0 --port "$port")
  if inside "$container" -- timeout 60 "${serve[@]}" 2> refusal.log || ! grep -q "a token is needed" refusal.log; then
    echo "the server did not refuse to start without a token" >&2
    exit 1
  fi
  token=$(openssl rand -hex 32)
  inside --env "KITH_TOKEN=$token" "$container" -- timeout 60 "${serve[@]}" &
  server=$!
  curl --silent --noproxy '*' --fail --retry 50 --retry-delay 1 --retry-connrefused "127.0.0.1:$port/readyz"
  feed=("127.0.0.1:$port/v1/models/kith:predict" --data
    '{"signature_name": "feed", "instances": [{"user": "1", "where": ["in_stock=true"]}]}')
  expect_status 401 "${feed[@]}"
  expect_status 200 "${feed[@]}" --header "Authorization: Bearer $token"
  expect_status 200 "127.0.0.1:$port/metrics" --header "Authorization: Bearer $token"
  wait "$server" || true # `timeout` stops it
  echo "The CPU image retrains, and serves only those who have its token."
}

check_gpu() {
  build gpu
  inside "$container" -- python -m pipeline.check_gpu
}

install --directory --owner 4321 --group 4321 shop
for step in "$@"; do
  case $step in
    --stand-in) stand_in ;;
    cpu | gpu) "check_$step"; builder rm --all > /dev/null ;;
    *) sed -n '2,6s/^# //p' "$project/deploy/check-images.sh" >&2; exit 2 ;;
  esac
done
