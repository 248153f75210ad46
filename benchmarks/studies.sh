#!/usr/bin/env bash
# benchmarks/studies.sh DATASETS OUTPUT STUDY ...
# Redo the studies of docs/results.md. DATASETS holds a folder for each dataset, with interactions.csv and trust.csv.
# Studies: danser-paper, gdsrec-paper, hosr-paper, danser-epinions, gdsrec-ciao, hosr-yelp, planted-rating,
# planted-ranking, kith-DATASET, shuffled-DATASET, signals-DATASET.
set -euo pipefail
datasets=$1 output=$2

prepare() {
  data=$output/$study/data
  python -m pipeline.preprocess --interactions "$datasets/$1/interactions.csv*" --trust "$datasets/$1/trust.csv*" --output "$data"
}

compare() {
  echo "== $*"
  python -m pipeline.compare --data "$data" --output "$output/$study/compare" --seeds 1 --graphs real "$@"
  cat "$output/$study/compare/results.csv" >> "$output/$study/all.csv"
}

paper() {
  python -m pipeline.train --model "$1" --data "$data" --output "$output/$study/run" --no-export --set preset=paper "${@:2}"
}

for study in "${@:3}"; do
  rm -f "$output/$study/all.csv"
  case $study in
    danser-epinions)
      prepare epinions
      compare --models danser --seeds 3 --variants dual_emb dual_gcn user_gat item_gat fusion_{max,mean,concatenation,weights}
      ;;
    gdsrec-ciao)
      prepare ciao
      compare --models gdsrec --seeds 3 --variants mean_pooling no_social equal_trust raw_ratings
      ;;
    hosr-yelp)
      prepare yelp
      compare --models hosr --seeds 3 --variants layers_1 layers_2 layers_4 last_layer mean_layers
      ;;
    danser-paper)
      prepare epinions
      paper danser batch_size=4096 policy_every=16 optimizer=adam learning_rate=0.005
      ;;
    gdsrec-paper)
      prepare ciao
      paper gdsrec batch_size=4096 width=64 hidden=64 learning_rate=0.001
      ;;
    hosr-paper)
      prepare yelp
      paper hosr
      ;;
    planted-*)
      data=$output/$study/data
      python -m pipeline.preprocess --dataset synthetic --output "$data"
      compare --models danser gdsrec hosr --task "${study#*-}" --seeds 3 --graphs real shuffled
      ;;
    kith-*)
      prepare "${study#*-}"
      compare --models kith --graphs real none
      ;;
    shuffled-*)
      prepare "${study#*-}"
      compare --models kith --graphs real none shuffled
      ;;
    signals-*)
      prepare "${study#*-}"
      compare --models kith --graphs real none shuffled --variants all
      ;;
    *)
      echo "unknown study: $study" >&2
      exit 2
      ;;
  esac
done
