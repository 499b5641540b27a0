"""The `privacy` section of a run's configuration."""

from dataclasses import dataclass

from fedgraph.config.fields import setting

UNITS = ("subject", "clip")
#: By unit. A subject's update is a mean over clips, which largely cancel, so it is the shorter.
CLIP_NORMS = {"subject": 0.01, "clip": 0.1}
#: With fewer clients behind a model, one of them can work out another's update.
SAFE_CONTRIBUTORS = 3
#: The ranges in which the accountant is accurate.
EPSILONS, DELTAS = (0.01, 400), (1e-12, 0.1)


@dataclass
class PrivacyConfig:
    """What protects the clients' data. By default, nothing does.

    Args:
        epsilon: The ε of differential privacy for the whole run. None turns it off.
        delta: Its δ.
        unit: Whether it protects all clips of a `subject`, or a single `clip`.
        clip_norm: The largest L2 norm of one unit's update. None is that of `CLIP_NORMS`.
        step_size: The L2 length of the shared model's step in a round at the peak learning rate.
        momentum: The share of the last round's step that is added to it.
        noise_from_seed: In a simulation, draw the noise from the seed, which voids the guarantee.
        secure_aggregation: Whether the coordinator gets only the sum of the clients' replies.
        min_contributors: The fewest clients behind any model that is sent on. None only warns, unless
            differential privacy or secure aggregation is on.
    """

    epsilon: float | None = setting(None, between=EPSILONS)
    delta: float = setting(1e-5, between=DELTAS)
    unit: str = setting("subject", choices=UNITS)
    clip_norm: float | None = setting(None, between=(1e-9, 1e9))
    step_size: float = setting(0.5, above=0)
    momentum: float = setting(0.5, at_least=0, below=1)
    noise_from_seed: bool = False
    secure_aggregation: bool = False
    min_contributors: int | None = setting(None, at_least=1)

    @property
    def differential(self) -> bool:
        return self.epsilon is not None

    @property
    def enabled(self) -> bool:
        return self.differential or self.secure_aggregation or self.min_contributors is not None

    @property
    def noise_shares(self) -> int:
        """The number of clients whose noise together is the whole noise. The section must be resolved."""
        return (self.min_contributors or 1) if self.secure_aggregation else 1
