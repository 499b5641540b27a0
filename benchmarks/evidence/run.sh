#!/usr/bin/env bash
# The runs behind docs/evidence.md. Their tables are copied into this folder.
#
#   benchmarks/evidence/run.sh IRDS_PATH [STUDY...]
#
# Each study uses one core, so several can run side by side. Repeating a command continues it.
set -euo pipefail
here=$(dirname "$0")
data=${1:?Give the path of IRDS: its zip or its folder.}
shift
runs=${RUNS:-runs/evidence}

compare() {
  local name=$1
  shift
  fedgraph compare --dataset irds --data "$data" --out "$runs/$name" \
    --precision bf16 --threads 1 --set report=false --set federation.score_every=100 "$@"
  cp "$runs/$name/comparison.csv" "$here/$name.csv"
  cp "$runs/$name/comparison.md" "$here/$name.md"
}

trees() {
  python -m benchmarks.irds_baselines --data "$data" --validation >"$here/pooled-validation.csv"
  python -m benchmarks.irds_baselines --data "$data" >"$here/pooled-test.csv"
}

validation() {
  compare validation --methods fedavg --seeds 0 --validation --folds 5
}

validation-streams() {
  compare validation-streams --methods fedavg --seeds 0 --validation --folds 5 --streams joint,bone
}

frozen() {
  compare frozen --methods fedavg --seeds 0
}

themes() {
  compare themes --clients-by theme --rounds 12 --seeds 0,1,2 --methods local,fedavg,fedprox,fedbn,fedper,apfl
}

subjects() {
  compare subjects --clients-by subject --seeds 0,1,2 --methods fedavg,cf-stgat
  python -m benchmarks.evidence.stability "$runs"/subjects/cf-stgat/seed-* >"$here/stability.csv"
}

subjects-one-seed() {
  local ablations=cf-stgat+method.clustering=false,cf-stgat+method.fusion=false
  compare subjects-one-seed --clients-by subject --seeds 0 --methods "fedavg,cf-stgat,fedprox,moon,fedclar,$ablations"
}

sites() {
  compare sites --rounds 12 --seeds 0 \
    --methods fedavg,centralized,scaffold,fednova,fedrep,fedap,ditto,perfedavg,ifca+method.clusters=2
}

backbones() {
  local freq=fedavg+model.name=freqmixformer
  compare backbones --rounds 12 --seeds 0 \
    --methods "fedavg,fedavg+model.architecture.per_frame=true,$freq,$freq+model.architecture.dct_axis=time"
}

random-split() {
  compare random-split --rounds 12 --seeds 0 --split random --methods fedavg
}

[ $# -gt 0 ] || set -- trees validation validation-streams frozen themes subjects subjects-one-seed sites backbones random-split
for study in "$@"; do "$study"; done
