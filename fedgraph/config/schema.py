"""Every config key, with its type and its allowed values.

A default here is what a stored config means when it lacks the key, so it never changes. The defaults of
a new run are in `configs/defaults.yaml`.
"""

from dataclasses import dataclass, field
from typing import Any

from fedgraph.config.data import DataConfig, PreprocessConfig
from fedgraph.config.fields import setting
from fedgraph.config.privacy import PrivacyConfig
from fedgraph.errors import InputError

FORMAT_VERSION = 1
#: The section of `configs/defaults.yaml` that a new run takes.
DEFAULTS_VERSION = 2
TRACKERS = ("tensorboard", "wandb")


@dataclass
class ModelConfig:
    name: str = "stgat"
    size: str = "tiny"
    #: Values that replace those of the size's preset.
    architecture: dict[str, Any] = field(default_factory=dict)
    #: A finished run to start from, and the client whose model to take instead of the general one.
    init_from: str | None = None
    init_client: str | None = None

    def __post_init__(self) -> None:
        if self.init_client is not None and self.init_from is None:
            raise InputError("model.init_client names a client of another run. Name that in model.init_from.")


@dataclass
class TrainConfig:
    rounds: int = setting(12, at_least=1)
    local_epochs: int = setting(1, at_least=1)
    batch_size: int = setting(16, at_least=1)
    lr: float = setting(0.05, above=0)
    momentum: float = setting(0.9, between=(0, 0.999))
    nesterov: bool = True
    weight_decay: float = setting(5e-4, at_least=0)
    label_smoothing: float = setting(0.0, between=(0, 1))
    warmup_rounds: int = setting(0, at_least=0)
    schedule: str = setting("cosine", choices=("cosine", "step"))
    #: The round in which the cosine ends. By default, the last.
    decay_end: int | None = setting(None, at_least=1)
    #: The rounds after which the step schedule divides the rate by 10.
    milestones: list[int] = field(default_factory=list)
    #: Restrict each client's loss and predictions to the classes that it trains on.
    own_classes: bool = False
    #: Choose `rounds` from the data, so that the average client takes about this many steps.
    target_steps: int | None = setting(None, at_least=1)
    #: For AdamW, `momentum` is β₁, the weight decay is decoupled, and `nesterov` has no effect.
    optimizer: str = setting("sgd", choices=("sgd", "adamw"))
    #: Whether each client keeps its momentum, or AdamW's moments, from one round to the next.
    keep_optimizer_state: bool = False
    #: The largest L2 norm of a step's gradient.
    clip_norm: float | None = setting(None, above=0)
    class_weights: str = setting("none", choices=("none", "balanced"))
    #: The α of mixup. 0 turns it off.
    mixup: float = setting(0.0, at_least=0)


@dataclass
class FederationConfig:
    #: The share of the clients that is picked each round.
    participation: float = setting(1.0, between=(0, 1), above=0)
    #: The chance that a picked client does not reply.
    dropout: float = setting(0.0, between=(0, 1))
    #: Clients that are scored but never train.
    unseen: list[str] = field(default_factory=list)
    #: The share of an unseen client's test clips that it may adapt on. They are then not scored.
    support_fraction: float = setting(0.0, between=(0, 0.9))
    score_every: int = setting(1, at_least=1)
    #: After the last round, fit each model's temperature and the limits of a known clip.
    calibrate: bool = False


def _tracking_rule(config: "RunConfig") -> str | None:
    known = all(name in TRACKERS for name in config.tracking)
    return None if known else f"a list with any of {' and '.join(TRACKERS)}, such as [{TRACKERS[0]}]"


@dataclass
class RunConfig:
    format_version: int = FORMAT_VERSION
    #: `name`, and that method's own settings.
    method: dict[str, Any] = field(default_factory=lambda: {"name": "fedavg"})
    model: ModelConfig = field(default_factory=ModelConfig)
    data: DataConfig = field(default_factory=DataConfig)
    preprocess: PreprocessConfig = field(default_factory=PreprocessConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    federation: FederationConfig = field(default_factory=FederationConfig)
    seed: int = setting(0, at_least=0)
    device: str = "auto"
    precision: str = setting("fp32", choices=("fp32", "tf32", "bf16"))
    backend: str = setting("auto", choices=("auto", "fused", "reference"))
    #: If neither this nor `threads` is given, a run on a CPU takes as many workers as help.
    workers: int = setting(1, at_least=1)
    #: CPU threads per worker. By default the workers share the cores.
    threads: int | None = setting(None, at_least=1)
    #: Whether to write `report.html` at the end. `fedgraph report` can write it later.
    report: bool = True
    #: Seconds of silence after which a worker counts as hung.
    worker_timeout: float = setting(600.0, above=0)
    #: Which defaults fill the keys that are not given. 1 is those of release 0.1.
    defaults_version: int = setting(1, between=(1, DEFAULTS_VERSION))
    privacy: PrivacyConfig = field(default_factory=PrivacyConfig)
    #: The experiment trackers that get each round's figures.
    tracking: list[str] = field(default_factory=list, metadata={"rule": _tracking_rule})
