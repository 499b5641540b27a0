"""What the training loop, the methods and the reports expect of a model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from numbers import Integral
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from fedgraph.data.graph import dense_clips
from fedgraph.data.transfer import host_copy
from fedgraph.errors import InputError, unknown_name
from fedgraph.ops.backend import check_backend
from fedgraph.skeleton import LayoutLike, get_layout
from fedgraph.skeleton.topology import adjacency

COORDINATES = 3


class SkeletonModel(nn.Module):
    """A classifier of skeleton clips.

    A subclass calls this constructor, builds its layers and a final linear layer named `classifier`,
    and defines `features`. It keeps no state outside its parameters and buffers.

    Args:
        layout: The skeleton: a `Layout`, its name or its file.
        num_classes: The number of logits.
        size: A key of `presets`.
        num_frames: The clip length. The default is `default_frames(size)`.
        num_persons: The number of persons in a clip. The default is `default_persons`.
        backend: `auto`, `fused` or `reference`.
        **architecture: Values that replace the preset's.

    Attributes:
        architecture: The preset after those replacements. Passed back as `**architecture`, it
            rebuilds the same network even if the presets have changed since.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"tiny": {}, "small": {}, "paper": {}}
    preset_frames: ClassVar[Mapping[str, int]] = {"tiny": 32, "small": 64, "paper": 128}
    default_persons: ClassVar[int] = 2

    classifier: nn.Linear

    def __init__(
        self,
        layout: LayoutLike,
        num_classes: int,
        size: str = "tiny",
        *,
        num_frames: int | None = None,
        num_persons: int | None = None,
        backend: str = "auto",
        **architecture: Any,
    ) -> None:
        super().__init__()
        self.architecture = self._resolve_preset(size, architecture)
        self.layout = get_layout(layout)
        self.size = size
        self.backend = check_backend(backend)
        self.num_classes = positive_int("num_classes", num_classes)
        frames = self.default_frames(size) if num_frames is None else num_frames
        self.num_frames = positive_int("num_frames", frames)
        persons = self.default_persons if num_persons is None else num_persons
        self.num_persons = positive_int("num_persons", persons)

    @classmethod
    def default_frames(cls, size: str) -> int:
        """The clip length that a size is meant for."""
        if size not in cls.presets:
            raise unknown_name("size", size, cls.presets)
        return cls.preset_frames.get(size, SkeletonModel.preset_frames["tiny"])

    def forward(self, batch: Data | Tensor) -> Tensor:
        """The logits, `[clips, num_classes]`, of graphs or of `[clips, persons, frames, joints, 3]`."""
        return self.classifier(self.features(batch))

    def features(self, batch: Data | Tensor) -> Tensor:
        """What the classifier reads, `[clips, width]`."""
        raise NotImplementedError(f"{type(self).__name__} must define features(batch).")

    def attention_heads(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The attention parameters in a state dict, or in a difference of two, each as `[heads, -1]`."""
        return {}

    def attention_map(self, batch: Data | Tensor) -> Tensor | None:
        """The mean attention from source to target joint, `[N, N]`, or None for a model without any."""
        return None

    def clips(self, batch: Data | Tensor) -> Tensor:
        """The checked coordinates in the model's dtype, `[clips, persons, frames, joints, 3]`."""
        clips = self._unpack(batch)
        self._check_layout(batch, joints=clips.size(3))
        if clips.size(4) != COORDINATES:
            raise InputError(
                f"A joint needs {COORDINATES} coordinates, but this batch has {clips.size(4)}. "
                "Give 2D clips a third coordinate of zero."
            )
        if clips.numel() == 0:
            raise InputError(
                f"The clips are empty: (clips, persons, frames, joints) is {tuple(clips.shape[:4])}."
            )
        weight = next(self.parameters())
        if clips.device != weight.device:
            raise InputError(
                f"The batch is on {clips.device} and the model on {weight.device}. "
                f"Call `batch.to('{weight.device}')`."
            )
        return clips.to(weight.dtype)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Switch to evaluation mode without gradients, then give each layer its own mode back."""
        modes = {module: module.training for module in self.modules()}
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            for module, training in modes.items():
                module.training = training

    def _unpack(self, batch: Data | Tensor) -> Tensor:
        if isinstance(batch, Data):
            return dense_clips(batch)
        if not isinstance(batch, Tensor):
            raise InputError(
                f"{type(self).__name__} takes a tensor, a SkeletonGraph or a Batch of them, not a "
                f"{type(batch).__name__}. Convert it with `torch.as_tensor` or `Batch.from_data_list`."
            )
        if batch.dim() != 5:
            raise InputError(
                f"A tensor of clips has shape (clips, persons, frames, joints, 3), but this one has "
                f"{tuple(batch.shape)}. Add the missing axes: `clip[None]` for one clip, or "
                "`clips[:, None]` for clips of one person."
            )
        return batch

    def _check_layout(self, batch: Data | Tensor, joints: int) -> None:
        edge_index = batch.edge_index if isinstance(batch, Data) else None
        if joints != self.layout.num_joints:
            cause = f"has {self.layout.num_joints} joints, but the clips have {joints}"
        elif edge_index is not None and self._has_foreign_bones(host_copy(edge_index)):
            cause = "has other bones than the clips"
        else:
            return
        raise InputError(
            f"The model's layout '{self.layout.name}' {cause}. "
            "Build the model with the `layout` of the clips."
        )

    def _has_foreign_bones(self, edge_index: Tensor) -> bool:
        """Tell apart two layouts of one size, such as NTU's and OpenPose's 25 joints."""
        bones, joints = self.layout.edge_index, self.layout.num_joints
        if torch.equal(edge_index[:, : bones.size(1)].cpu(), bones):
            return False
        first_frame = edge_index[:, (edge_index < joints).all(dim=0)]
        return bool((adjacency(first_frame, joints) & ~adjacency(bones, joints)).any())

    @classmethod
    def _resolve_preset(cls, size: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
        if size not in cls.presets:
            raise unknown_name("size", size, cls.presets)
        preset = cls.presets[size]
        for key in overrides:
            if key not in preset:
                raise unknown_name(f"{cls.__name__} setting", key, preset)
        return deepcopy({**preset, **overrides})


def positive_int(name: str, value: object) -> int:
    """`value`, if it is a whole number of at least 1."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"`{name}` must be a whole number of at least 1, not {value!r}.")
    return int(value)


def positive_ints(name: str, values: object) -> list[int]:
    """`values` as a list, if they are one or more whole numbers of at least 1."""
    if isinstance(values, str) or not isinstance(values, Sequence) or not values:
        raise InputError(f"`{name}` must be a list of whole numbers, not {values!r}.")
    return [positive_int(name, value) for value in values]
