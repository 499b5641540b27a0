"""From one clip as it was recorded to a model's input."""

import torch
from torch import Tensor, nn

from fedgraph.data.recording import MAX_TRACKS_KEPT
from fedgraph.data.transforms.normalise import PROBES, Normalise
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.export.preprocessing import streams
from fedgraph.export.preprocessing.gaps import fill_gaps, is_seen, mark_missing, true_first
from fedgraph.export.preprocessing.normalise import origins_and_matrices
from fedgraph.export.preprocessing.sampling import SAMPLERS, blend, crop_range


class TensorPreprocessor(nn.Module):
    """What `Recording.clip` and then `preprocessor` do in evaluation, for a clip of any size."""

    parents: Tensor
    stand_in_ranks: Tensor

    def __init__(self, preprocessor: Preprocessor, max_gap: int) -> None:
        super().__init__()
        self.config, self.max_gap = preprocessor.config, max_gap
        self.persons, self.frames, _, _ = preprocessor.shape
        layout = preprocessor.layout
        self._normalise = Normalise(str(self.config.normalise), layout)
        parents = [joint if parent < 0 else parent for joint, parent in enumerate(layout.parents)]
        self.register_buffer("parents", torch.tensor(parents))
        self.register_buffer("stand_in_ranks", streams.stand_in_ranks(layout))

    def forward(self, clip: Tensor) -> tuple[Tensor, Tensor]:
        """`[crops, persons, frames, joints, 3]`, and whether anybody is in the clip."""
        clip = self._kept_persons(clip)
        if self.max_gap:
            clip = fill_gaps(clip, self.max_gap)
        if self.config.flat:
            clip = clip * clip.new_tensor([1, 1, 0])
        seen = is_seen(clip).any(dim=2)
        probed = self.persons if self.config.per_person else 1
        origins, matrices = origins_and_matrices(_probes(clip[:probed], seen[:probed]), self._normalise)

        earlier, later, weights = self._sample(clip, seen.any(dim=0))
        moving = self.config.stream.endswith("motion")
        if moving and self.config.sampling == "stgat":
            values = self._points(later, origins, matrices) - self._points(earlier, origins, matrices)
        else:
            values = self._points(blend(earlier, later, weights), origins, matrices)
        # The crops lie one after another along the frames. From here on, each is a clip of its own.
        values = values.unflatten(1, (self.config.crops, self.frames)).transpose(0, 1).flatten(0, 1)
        if moving and self.config.sampling != "stgat":
            values = streams.motion(values)
        if self.config.stream == "joint":
            values = streams.place_missing_joints(values, self.stand_in_ranks)
        return torch.where(values.isnan(), 0.0, values).unflatten(0, (-1, self.persons)), seen.any()

    def _kept_persons(self, clip: Tensor) -> Tensor:
        """The first persons who are seen at all, and absent ones after them."""
        # One more person and one more frame, both empty, so that no axis is without a last place.
        clip = mark_missing(nn.functional.pad(clip, (0, 0, 0, 0, 0, 1, 0, 1), value=torch.nan))
        places, last = torch.arange(self.persons), clip.size(0) - 1
        places = torch.where((places < last) & (places < MAX_TRACKS_KEPT), places, last)
        return clip.index_select(0, true_first(is_seen(clip).any(dim=2).any(dim=1)).gather(0, places))

    def _sample(self, clip: Tensor, usable: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For all crops, the frames on either side of each sampled position, and the later ones' weights."""
        frames, count = true_first(usable), usable.long().sum().clamp(min=1).double()
        sides = []
        for crop in range(self.config.crops):
            start, length = crop_range(count, crop, self.config.crops)
            positions = SAMPLERS[str(self.config.sampling)](length, self.frames)
            whole = positions.floor()
            sides.append((start + whole, start + torch.minimum(whole + 1, length - 1), positions - whole))
        earlier, later, weights = map(torch.cat, zip(*sides, strict=True))
        return (
            clip.index_select(1, frames.gather(0, earlier.long())),
            clip.index_select(1, frames.gather(0, later.long())),
            weights.float(),
        )

    def _points(self, joints: Tensor, origins: Tensor, matrices: Tensor) -> Tensor:
        """The normalised joints, or the bones between them."""
        points = ((joints.flatten(1, 2) - origins[:, None]) @ matrices).view_as(joints)
        is_bones = self.config.stream.startswith("bone")
        return points - points.index_select(2, self.parents) if is_bones else points


def _probes(clip: Tensor, seen: Tensor) -> Tensor:
    """The few frames that each person is normalised by."""
    last = (seen.long().sum(dim=1, keepdim=True) - 1).clamp(min=0)
    places = torch.tensor(PROBES.tolist(), dtype=torch.float64) * last.double()
    frames = true_first(seen).gather(1, places.long())
    return clip.gather(1, frames[:, :, None, None].expand(-1, -1, *clip.shape[2:]))
