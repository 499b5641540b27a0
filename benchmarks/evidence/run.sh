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
    --threads 1 --set report=false --set federation.score_every=100 "$@"
  cp "$runs/$name/comparison.csv" "$here/$name.csv"
  cp "$runs/$name/comparison.md" "$here/$name.md"
}

# reuse FROM TO METHOD...: a run that two tables share is trained once.
reuse() {
  local from=$runs/$1 to=$runs/$2
  for method in "${@:3}"; do
    if [ -f "$from/$method/seed-0/summary.json" ] && [ ! -d "$to/$method" ]; then
      mkdir -p "$to/$method" && cp -r "$from/$method/seed-0" "$to/$method"
    fi
  done
}

trees() {
  python -m benchmarks.irds_baselines --data "$data" --validation >"$here/pooled-validation.csv"
  python -m benchmarks.irds_baselines --data "$data" >"$here/pooled-test.csv"
}

validation() {
  python -m benchmarks.evidence.validation --data "$data" --out "$runs/validation" >"$here/validation.csv"
}

frozen() {
  compare frozen --methods fedavg --seeds 0
}

themes() {
  compare themes --clients-by theme --rounds 12 --seeds 0,1,2 --methods local,fedavg,fedprox,fedbn,fedper,apfl
  cp "$runs/themes/comparison.svg" "$here/../../docs/themes.svg"
}

subjects() {
  compare subjects --clients-by subject --seeds 0,1,2 --methods fedavg,cf-stgat
  python -m benchmarks.evidence.stability "$runs"/subjects/cf-stgat/seed-* >"$here/stability.csv"
}

subjects-one-seed() {
  local ablations=cf-stgat+method.clustering=false,cf-stgat+method.fusion=false
  reuse subjects subjects-one-seed fedavg cf-stgat
  compare subjects-one-seed --clients-by subject --seeds 0 --methods "fedavg,cf-stgat,fedprox,moon,fedclar,$ablations"
}

sites() {
  compare sites --rounds 12 --seeds 0 \
    --methods fedavg,local,centralized,scaffold,fednova,fedrep,fedap,ditto,perfedavg,ifca+method.clusters=2
}

backbones() {
  local freq=fedavg+model.name=freqmixformer
  reuse sites backbones fedavg
  compare backbones --rounds 12 --seeds 0 \
    --methods "fedavg,fedavg+model.architecture.per_frame=true,$freq,$freq+model.architecture.dct_axis=time"
}

random-split() {
  compare random-split --rounds 12 --seeds 0 --split random --methods fedavg
}

[ $# -gt 0 ] || set -- trees validation frozen themes subjects subjects-one-seed sites backbones random-split
for study in "$@"; do "$study"; done
