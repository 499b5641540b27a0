"""The benchmark cases, by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

import torch

from fedgraph.bench import layer_cases, model_cases, operator_cases
from fedgraph.bench.measure import Workload
from fedgraph.bench.shapes import Shape
from fedgraph.bench.skeletons import SKELETONS
from fedgraph.errors import unknown_name

GROWTH = 10
# The (channels, frames) of the papers' three stages.
_STGAT_STAGES = [(64, 128), (128, 64), (256, 32)]
_FREQMIX_STAGES = [(80, 64), (160, 32), (320, 16)]


@dataclass(frozen=True)
class Case:
    """Work of one shape. The `quick` cases are the default, and take about two minutes on two cores."""

    name: str
    build: Callable[[Shape], Workload]
    frames: int
    joints: int = 25
    channels: int = 3
    batch_factor: int = 1
    quick: bool = False

    def workload(self, clips: int, device: torch.device, backend: str = "auto") -> Workload:
        sizes = self.channels, self.frames, clips * self.batch_factor
        return self.build(Shape(SKELETONS[self.joints], *sizes, device, backend))


def select(patterns: Sequence[str]) -> list[Case]:
    """The cases that match a name, a family such as `mix`, a shell pattern, or `all`."""
    cases = [*_block_cases(), *_model_cases(), *_growth_cases()]
    if not patterns:
        return [case for case in cases if case.quick]
    for pattern in patterns:
        if not any(_matches(case, pattern) for case in cases):
            family = pattern.partition("/")[0]
            siblings = [case.name for case in cases if _matches(case, family)]
            families = dict.fromkeys(case.name.partition("/")[0] for case in cases)
            raise unknown_name("benchmark", pattern, siblings or [*families, "all"])
    return [case for case in cases if any(_matches(case, pattern) for pattern in patterns)]


def _matches(case: Case, pattern: str) -> bool:
    return pattern == "all" or fnmatchcase(case.name, pattern) or case.name.startswith(f"{pattern}/")


def _block_cases() -> list[Case]:
    families = {
        "graph": (operator_cases.window_graph, _STGAT_STAGES),
        "mix": (operator_cases.window_mix, _STGAT_STAGES),
        "frame": (operator_cases.frame_attention, _STGAT_STAGES),
        "temporal-conv": (operator_cases.temporal_conv, _STGAT_STAGES),
        "batch-norm": (operator_cases.batch_norm, _STGAT_STAGES[:1]),
        "rank-one": (operator_cases.rank_one_maps, _FREQMIX_STAGES[:1]),
        "channel-mix": (operator_cases.channel_mix, _FREQMIX_STAGES),
        "stgat-conv": (layer_cases.stgat_conv, _STGAT_STAGES),
        "frequency-attention": (layer_cases.frequency_attention, _FREQMIX_STAGES),
    }
    return [
        Case(
            f"{family}/n{joints}-c{channels}",
            build,
            frames,
            joints,
            channels,
            quick=stage == 0 and (joints == 25 or family == "mix"),
        )
        for family, (build, stages) in families.items()
        for joints in SKELETONS
        for stage, (channels, frames) in enumerate(stages)
    ]


def _model_cases() -> list[Case]:
    stgat, freqmixformer = model_cases.stgat, model_cases.freqmixformer
    return [
        Case("stgat/tiny", partial(stgat, size="tiny", baselines=["channels-last"]), 32, quick=True),
        Case("stgat/paper", partial(stgat, size="paper"), 128),
        Case("stgat/paper-rivals", partial(stgat, size="paper", baselines=list(model_cases.BASELINES)), 128),
        Case("stgat/paper-alone", partial(stgat, size="paper", mostly_alone=True), 128),
        Case("stgat/paper-bf16", partial(stgat, size="paper", dtype=torch.bfloat16), 128),
        Case("freqmixformer/tiny-n71", partial(freqmixformer, size="tiny"), 32, joints=71, quick=True),
        Case("freqmixformer/paper", partial(freqmixformer, size="paper"), 64),
    ]


def _growth_cases() -> list[Case]:
    models: dict[str, Callable[..., Workload]] = {
        "stgat": model_cases.stgat,
        "freqmixformer": model_cases.freqmixformer,
    }
    factors = {"base": (1, 1), "frames": (GROWTH, 1), "batch": (1, GROWTH)}
    return [
        Case(
            f"growth/{model}/{axis}", partial(build, size="tiny"), 16 * longer, batch_factor=more, quick=True
        )
        for model, build in models.items()
        for axis, (longer, more) in factors.items()
    ]
