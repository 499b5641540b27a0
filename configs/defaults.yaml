# What each data set changes in the default configuration.
demo:
  methods:
    apfl: {alpha: 0.5}
# Chosen on validation folds of the training subjects: see docs/evidence.md.
irds:
  preprocess: {normalise: facing, rotation: 0.15, shrink: 0.7}
  train: {rounds: 16, label_smoothing: 0.1}
  sizes:
    tiny: {preprocess: {frames: 16}}
# Users' folders are small, so a round is few steps. Chosen on validation subjects of UTD-MHAD.
folder:
  preprocess: {rotation: 0.15}
  train: {rounds: 30, label_smoothing: 0.1}
mmasd:
  model: {name: freqmixformer}
