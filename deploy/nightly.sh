#!/bin/sh
# Retrain from last night's weights, and publish to the folder that the server watches.
# Usage: nightly.sh FOLDER MODEL [PREPROCESS OPTION ...]
set -eu

folder=$1
model=$2
shift 2
run=$folder/runs/$(date -u +%Y%m%dT%H%M%SZ)

kith preprocess --output "$folder/data" "$@"

set --
if [ -d "$folder/latest" ]; then
    set -- --warm-start "$folder/latest"
fi
# Exit 3 means that the new model was judged unfit: the served version and `latest` stay as they are.
kith train --model "$model" --data "$folder/data" --output "$run" --export-to "$folder/models" --keep 3 "$@"
ln -sfn "runs/${run##*/}" "$folder/latest"
