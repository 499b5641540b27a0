# What a run takes for the keys that it is not given. A stored run names its version in `defaults_version`,
# so a released version is never edited. A key that is in no section has its value in config/schema.py.

# These apply whenever the optimiser is AdamW.
adamw:
  train: {lr: 0.01, weight_decay: 0.1, warmup_rounds: 3, keep_optimizer_state: true}
  # α takes plain gradient steps, which are too small at AdamW's rate.
  methods:
    apfl: {alpha_lr: 0.1}

version 2:
  demo:
    federation: {calibrate: true}
    methods:
      apfl: {alpha: 0.5}
  # Every data set but `demo`. Chosen on validation folds of four data sets together: see docs/evidence.md.
  real data:
    federation: {calibrate: true}
    preprocess: {sampling: random, turn: 0.75, rotation: 0.3, scale: 0.2, shrink: 0.3, bone_jitter: 0.1}
    # The rate is SGD's.
    train: {optimizer: adamw, target_steps: 900, lr: 0.1, label_smoothing: 0.1}
    sizes:
      stgat/tiny:
        model.architecture:
          {embedding: 24, widths: [24], strides: [1], heads: 4, taps: 3, joint_embedding: true,
           joint_features: true, joint_dropout: 0.15, frame_stack: 4, readout: 128, branch_dropout: 0.4}
      stgat/small:
        model.architecture:
          {heads: 4, taps: 3, joint_embedding: true,
           joint_features: true, joint_dropout: 0.15, frame_stack: 4, readout: 256, branch_dropout: 0.4}
      freqmixformer/tiny:
        model.architecture:
          {joint_features: true, joint_dropout: 0.15, frame_stack: 4, readout: 128, branch_dropout: 0.4}
      freqmixformer/small:
        model.architecture:
          {joint_features: true, joint_dropout: 0.15, frame_stack: 4, readout: 256, branch_dropout: 0.4}
  folder:
    data: {numeric_labels: check}
  # With data.background. A window is labelled by its middle, which `random` sampling would move.
  background:
    preprocess: {sampling: uniform}
  # IRDS with data.target=correctness. A smaller movement may be an incorrect one, and a mirrored one is as
  # correct as it was. See docs/correctness.md.
  correctness:
    model: {name: rom}
    preprocess: {sampling: uniform, mirror: 0.5, rotation: 0.1, turn: 0, scale: 0, shrink: 0, bone_jitter: 0}
    train: {batch_size: 32, label_smoothing: 0.2}
  mmasd:
    model: {name: freqmixformer}
  # On top of those, under differential privacy. Chosen on validation subjects: see docs/privacy.md.
  private:
    model: {name: linear}
    train: {rounds: 20, target_steps: null}
    sizes:
      linear/tiny:
        preprocess: {sampling: uniform, turn: 0, rotation: 0, scale: 0, shrink: 0, bone_jitter: 0}
        train: {optimizer: sgd, lr: 0.05, batch_size: 128, momentum: 0, weight_decay: 0, label_smoothing: 0,
                schedule: step}

# Release 0.1.
version 1:
  demo:
    methods:
      apfl: {alpha: 0.5}
  irds:
    preprocess: {rotation: 0.2, shrink: 0.4}
    train: {rounds: 24, lr: 0.08, label_smoothing: 0.1}
    sizes:
      stgat/tiny:
        preprocess: {frames: 16}
        model: {architecture: {heads: 4, joint_embedding: true}}
      freqmixformer/tiny:
        preprocess: {frames: 16}
  folder:
    preprocess: {rotation: 0.15}
    train: {rounds: 30, label_smoothing: 0.1}
  mmasd:
    model: {name: freqmixformer}
    data: {rank_people: length}
