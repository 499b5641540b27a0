# The CF-STGAT paper on NTU 60 X-Sub: 20 subjects train, and 20 unseen ones are scored.
# Choose another row with --method. docs/papers.md says which values are the paper's and which are ours.
defaults_version: 1
method: cf-stgat
methods:
  cf-stgat: {clusters: 4, interval: 5, gamma: 0.2}
  fedprox: {mu: 0.01}
  moon: {mu: 1.0, temperature: 0.5}
model: {name: stgat, size: paper}
data: {dataset: ntu60, split: xsub, clients_by: subject}
preprocess: {persons: 2, normalise: view, sampling: stgat, rotation: 0, scale: 0, noise: 0}
train:
  rounds: 200
  local_epochs: 1
  batch_size: 32
  lr: 0.1
  momentum: 0.9
  nesterov: true
  weight_decay: 0.0005
  label_smoothing: 0
  warmup_rounds: 5
  schedule: step
  milestones: [60, 90, 120]
federation: {score_every: 10, calibrate: true}
