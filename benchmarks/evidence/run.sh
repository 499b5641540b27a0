#!/usr/bin/env bash
# The runs behind docs/evidence.md. Their tables are copied into this folder.
#
#   benchmarks/evidence/run.sh DATA [STUDY...]
#
# DATA holds the downloads, in the folders kinder-gator, nw-ucla, utd-mhad and irds.
# Each study uses one core, so several can run side by side. Repeating a command continues it.
# SEEDS=0,1 replaces a study's seeds.
set -euo pipefail
here=$(dirname "$0")
data=${1:?Give the folder that holds the data sets.}
shift
runs=${RUNS:-runs/evidence}
irds_zip=$data/irds/SkeletonData.zip

# compare NAME DATASET SEEDS OPTION...
compare() {
  local name=$1 dataset=$2 seeds=$3 path=$data/$2
  [ "$dataset" != irds ] || path=$irds_zip
  fedgraph compare --dataset "$dataset" --data "$path" --seeds "${SEEDS:-$seeds}" --out "$runs/$name" \
    --threads 1 --set report=false --set federation.score_every=20 "${@:4}"
  cp "$runs/$name/comparison.csv" "$here/$name.csv"
  cp "$runs/$name/comparison.md" "$here/$name.md"
}

# reuse FROM TO METHOD...: a run that two tables share is trained once.
reuse() {
  local from=$runs/$1 to=$runs/$2
  for method in "${@:3}"; do
    if [ -d "$from/$method" ] && [ ! -d "$to/$method" ]; then
      mkdir -p "$to" && cp -r "$from/$method" "$to"
    fi
  done
}

# Takes the recipe's parts away one at a time, on validation folds. It takes hours, so it runs only by name.
ablation() {
  local rows=fedavg setting
  for setting in train.optimizer=sgd train.keep_optimizer_state=false preprocess.sampling=uniform \
    preprocess.turn=0 preprocess.bone_jitter=0 preprocess.shrink=0 model.architecture.joint_features=false \
    model.architecture.readout=0 model.architecture.branch_dropout=0 train.mixup=0.3 preprocess.crops=3; do
    rows+=,fedavg+$setting
  done
  compare ablation-kinder-gator kinder-gator 0 --validation --folds 3 --methods "$rows"
  compare ablation-nw-ucla nw-ucla 0 --validation --folds 2 --methods "$rows"
}

gain() {
  compare gain kinder-gator 0,1,2 --methods local,fedavg,centralized
  cp "$runs/gain/comparison.svg" "$here/../../docs/gain.svg"
}

utd-mhad() {
  python -m benchmarks.utd_mhad --data "$data/utd-mhad/Skeleton.zip" --seeds 0 1 2 \
    --set threads=1 --set federation.score_every=20 >"$here/utd-mhad.csv"
}

nw-ucla() {
  compare nw-ucla nw-ucla 0,1,2 --methods fedavg
}

irds() {
  compare irds irds 0,1,2 --methods apfl
}

models() {
  reuse gain models fedavg
  compare models kinder-gator 0,1,2 --methods fedavg,fedavg+model.name=tcn
}

sites() {
  reuse gain sites fedavg local
  compare sites kinder-gator 0,1,2 --methods local,fedavg,fedprox,fedbn,fedper,apfl
}

subjects() {
  compare subjects kinder-gator 0 --clients-by subject \
    --methods fedavg,cf-stgat,cf-stgat+method.descriptor=update-direction,fedclar
  python -m benchmarks.evidence.clusters "$runs"/subjects/{cf-stgat*,fedclar}/seed-* >"$here/subjects-clusters.csv"
}

cameras() {
  local three=cf-stgat+method.clusters=3
  compare cameras nw-ucla 0 --split subject --clients-by subject-camera \
    --methods "fedavg,$three,$three+method.descriptor=update-direction"
  python -m benchmarks.evidence.clusters "$runs"/cameras/cf-stgat*/seed-* >"$here/cameras-clusters.csv"
}

nw-ucla-pooled() {
  fedgraph compare --config nw-ucla --data "$data/nw-ucla" --methods centralized --seeds "${SEEDS:-0}" \
    --out "$runs/nw-ucla-pooled" --threads 1 --set report=false
  cp "$runs/nw-ucla-pooled/comparison.csv" "$here/nw-ucla-pooled.csv"
  cp "$runs/nw-ucla-pooled/comparison.md" "$here/nw-ucla-pooled.md"
}

irds-trees() {
  python -m benchmarks.irds_baselines --data "$irds_zip" --validation >"$here/irds-pooled-validation.csv"
  python -m benchmarks.irds_baselines --data "$irds_zip" >"$here/irds-pooled-test.csv"
}

irds-themes() {
  compare irds-themes irds 0,1,2 --set defaults_version=1 --clients-by theme --rounds 12 \
    --methods local,fedavg,fedprox,fedbn,fedper,apfl
}

[ $# -gt 0 ] || set -- gain utd-mhad nw-ucla irds models sites subjects cameras nw-ucla-pooled irds-trees irds-themes
for study in "$@"; do "$study"; done
