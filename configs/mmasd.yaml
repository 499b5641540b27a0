# The MMASD paper: APFL on FreqMixFormer, one client per therapy theme. Choose another row with --method.
# docs/papers.md says which values are the paper's and which are ours.
defaults_version: 1
method: apfl
methods:
  apfl: {alpha: 0.01, adaptive: true, mix: parameters}
  fedprox: {mu: 0.01}
model: {name: freqmixformer, size: paper}
federation: {calibrate: true}
data: {dataset: mmasd, clients_by: theme, split: subject, test_fraction: 0.2, rank_people: activity}
preprocess: {normalise: scale, per_person: true, sampling: freqmixformer, rotation: 0.3, scale: 0, noise: 0}
train:
  rounds: 30
  local_epochs: 1
  batch_size: 32
  lr: 0.1
  momentum: 0.9
  nesterov: true
  weight_decay: 0.0005
  label_smoothing: 0
  warmup_rounds: 5
  schedule: step
  milestones: []
