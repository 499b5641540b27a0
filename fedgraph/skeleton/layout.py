"""A skeleton's joints and bones, and what follows from them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from numbers import Integral
from typing import TYPE_CHECKING, Any

from fedgraph.errors import InputError, unknown_name
from fedgraph.skeleton.centre import central_joint

# torch takes seconds to import, and inspecting a data set does not need it.
if TYPE_CHECKING:
    from torch import Tensor

UP_AXES = ("x", "y", "z", "-x", "-y", "-z")
MAX_JOINTS = 1024


@lru_cache(maxsize=4096)
def joint_key(name: str) -> str:
    """The form in which names are compared: `Left Hip`, `LeftHip` and `left-hip` are all `left_hip`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip())
    return re.sub(r"[\s_-]+", "_", words).lower()


@dataclass(frozen=True)
class Layout:
    """The joints of a skeleton and the bones between them.

    Args:
        name: What messages call it.
        joints: The joints' names, in the order of a clip's joint axis.
        bones: Pairs of 0-based joint indices. Their direction does not matter.
        root: The joint that clips are centred on and that trees grow from.
        up: The axis that points up: `x`, `y` or `z`, or one of them after a minus sign.
    """

    name: str
    joints: tuple[str, ...]
    bones: tuple[tuple[int, int], ...]
    root: int
    up: str = "y"

    def __post_init__(self) -> None:
        # Layouts key caches, so lists must become tuples.
        object.__setattr__(self, "joints", tuple(self.joints))
        object.__setattr__(self, "bones", tuple((int(a), int(b)) for a, b in self.bones))
        if not 0 < self.num_joints <= MAX_JOINTS:
            raise InputError(f"A layout has 1 to {MAX_JOINTS} joints, not {self.num_joints}.")
        name, count = Counter(map(joint_key, self.joints)).most_common(1)[0]
        if count > 1:
            raise InputError(f"The joint '{name}' is listed {count} times. Give each joint its own name.")
        for index in (self.root, *(joint for bone in self.bones for joint in bone)):
            if not 0 <= index < self.num_joints:
                raise InputError(f"There is no joint {index}: indices run from 0 to {self.num_joints - 1}.")
        for first, second in self.bones:
            if first == second:
                raise InputError(f"A bone joins '{self.joints[first]}' to itself. Remove it.")
        if self.up not in UP_AXES:
            raise unknown_name("up axis", self.up, UP_AXES)

    @property
    def num_joints(self) -> int:
        return len(self.joints)

    @cached_property
    def edge_index(self) -> Tensor:
        """Every bone in both directions, `[2, 2 · bones]`."""
        import torch

        one_way = torch.tensor(self.bones, dtype=torch.long).reshape(-1, 2).t()
        return torch.cat([one_way, one_way.flip(0)], dim=1)

    @cached_property
    def parents(self) -> tuple[int, ...]:
        """Each joint's parent in the breadth-first forest from the root. A tree's root has -1."""
        from fedgraph.skeleton.topology import parents

        return tuple(parents(self.edge_index, self.num_joints, self.root))

    @cached_property
    def mirrored(self) -> tuple[int, ...]:
        """Each joint's counterpart on the other side of the body, or itself if it has none."""
        other = {"left": "right", "right": "left", "l": "r", "r": "l"}
        names = ("_".join(other.get(word, word) for word in key.split("_")) for key in self._indices)
        return tuple(self._indices.get(name, own) for own, name in enumerate(names))

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {joint_key(name): index for index, name in enumerate(self.joints)}

    def find(self, name: str) -> int | None:
        """The index of the joint called `name`, if there is one."""
        return self._indices.get(joint_key(name))

    def indices(self, names: Sequence[str]) -> list[int]:
        """The indices of the joints called `names`, all of which must exist."""
        missing = [name for name in names if self.find(name) is None]
        if missing:
            raise InputError(
                f"Layout '{self.name}' has no joint called {', '.join(missing)}. "
                f"Its joints are {', '.join(self.joints)}."
            )
        return [self._indices[joint_key(name)] for name in names]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, in the format of a layout file."""
        bones = [list(bone) for bone in self.bones]
        return {"name": self.name, "joints": [*self.joints], "bones": bones, "root": self.root, "up": self.up}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Layout:
        """The inverse of `to_dict`. Joints may be given by name, and only `joints` and `bones` are needed."""
        for key in values:
            if key not in ("name", "joints", "bones", "root", "up"):
                raise unknown_name("layout key", key, ("joints", "bones", "root", "up", "name"))
        names, pairs = values.get("joints"), values.get("bones")
        if not isinstance(names, list | tuple) or not all(
            isinstance(n, str | int) and n != "" for n in names
        ):
            raise InputError("`joints` must be a list of names, as in `joints: [pelvis, neck, head]`.")
        if not isinstance(pairs, list | tuple):
            raise InputError("`bones` must be a list of pairs, as in `bones: [[pelvis, neck], [1, 2]]`.")
        up = str(values.get("up") or "y").strip().lower().removeprefix("+")
        layout = cls(str(values.get("name") or "custom"), tuple(str(n).strip() for n in names), (), 0, up)

        bones: dict[frozenset[int], tuple[int, int]] = {}
        for number, pair in enumerate(pairs, start=1):
            if not isinstance(pair, list | tuple) or len(pair) != 2:
                raise InputError(f"Bone {number} is not a pair. Write it as `[first joint, second joint]`.")
            bone = layout._resolve(pair[0]), layout._resolve(pair[1])
            bones.setdefault(frozenset(bone), bone)
        layout = replace(layout, bones=tuple(bones.values()))
        if values.get("root") not in (None, ""):
            return replace(layout, root=layout._resolve(values["root"]))
        return replace(layout, root=central_joint(layout.bones, layout.num_joints))

    def _resolve(self, joint: object) -> int:
        """A joint's index, from its name or its index."""
        if isinstance(joint, Integral):
            return int(joint)
        if not isinstance(joint, str):
            raise InputError(f"A joint is given by its name or its 0-based index, not by {joint!r}.")
        index = self.find(joint)
        if index is None:
            raise unknown_name("joint", joint, self.joints)
        return index
