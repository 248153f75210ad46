#!/usr/bin/env bash
# benchmarks/studies.sh DATASETS OUTPUT STUDY ...
# Redo the studies of docs/results.md. DATASETS holds a folder for each dataset, with interactions.csv and trust.csv.
# Studies: danser-epinions, gdsrec-ciao, hosr-yelp, danser, gdsrec, hosr, planted-rating, planted-ranking, kith-DATASET,
# shuffled-DATASET, signals-DATASET.
set -euo pipefail
datasets=$1 output=$2

prepare() {
  data=$output/$study/data
  python -m pipeline.preprocess --interactions "$datasets/$1/interactions.csv*" --trust "$datasets/$1/trust.csv*" --output "$data"
}

compare() {
  echo "== $*"
  python -m pipeline.compare --data "$data" --output "$output/$study/compare" --seeds 1 --graphs real "${shared[@]}" "$@"
  cat "$output/$study/compare/results.csv" >> "$output/$study/all.csv"
}

sweeps() {
  for sweep in "${@:2}"; do compare --models "$1" --sweep "$sweep"; done
}

for study in "${@:3}"; do
  shared=()
  rm -f "$output/$study/all.csv"
  case $study in
    danser-epinions)
      prepare epinions
      compare --models danser --seeds 3 --variants dual_emb dual_gcn
      ;;
    gdsrec-ciao)
      prepare ciao
      compare --models gdsrec --seeds 3 --variants mean_pooling no_social equal_trust raw_ratings
      ;;
    hosr-yelp)
      prepare yelp
      compare --models hosr --seeds 3 --variants layers_1 layers_2 layers_4 last_layer mean_layers
      ;;
    danser)
      prepare filmtrust
      compare --models danser --variants dual_emb dual_gcn user_gat item_gat fusion_{max,mean,concatenation,weights}
      sweeps danser local_l1=0.01 dropout=0.5 width=20 neighbours=3 base=paper statistics=false
      compare --models danser --variants paper --set epochs=10
      ;;
    gdsrec)
      prepare filmtrust
      compare --models gdsrec --variants mean_pooling max_pooling no_social equal_trust raw_ratings absolute_buckets
      sweeps gdsrec delta=0,2 'shares=[60,20,20]' base=paper statistics=false residual=false
      compare --models gdsrec --variants paper --set width=64 hidden=64 epochs=4
      ;;
    hosr)
      prepare lastfm
      compare --models hosr
      shared=(--set width=10 pool=256)
      compare --models hosr --variants all
      sweeps hosr graph_dropout=0,0.6 dropout=0 loss=bpr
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
