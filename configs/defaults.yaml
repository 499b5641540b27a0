# What each data set changes in the default configuration.
demo:
  methods:
    apfl: {alpha: 0.5}
# Chosen on validation folds of the training subjects: see docs/evidence.md.
irds:
  preprocess: {rotation: 0.2, shrink: 0.4}
  train: {rounds: 24, lr: 0.08, label_smoothing: 0.1}
  sizes:
    stgat/tiny:
      preprocess: {frames: 16}
      model: {architecture: {heads: 4, joint_embedding: true}}
    freqmixformer/tiny:
      preprocess: {frames: 16}
# Users' folders are small, so a round is few steps. Chosen on validation subjects of UTD-MHAD.
folder:
  preprocess: {rotation: 0.15}
  train: {rounds: 30, label_smoothing: 0.1}
mmasd:
  model: {name: freqmixformer}
