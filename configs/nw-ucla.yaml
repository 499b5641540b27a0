# Northwestern-UCLA's standard protocol on pooled clips and one stream, to set beside published models.
# It is the default recipe with a larger STGAT and three crops. docs/evidence.md has its result.
defaults_version: 2
method: centralized
model:
  name: stgat
  size: tiny
  architecture: {embedding: 48, widths: [48, 48], strides: [1, 1], readout: 192}
data: {dataset: nw-ucla, split: xview}
preprocess: {crops: 3}
train: {rounds: 100, batch_size: 32}
federation: {score_every: 10}
