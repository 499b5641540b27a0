"""The bones of `ntu25` and `romp71`. Their layout files need PyYAML, which a GPU machine may lack."""

from fedgraph.skeleton import Layout

# Each joint's parent. The root has -1.
# fmt: off
_PARENTS = [
    [1, -1, 20, 2, 20, 4, 5, 6, 20, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18, 1, 22, 7, 24, 11],
    [
        -1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21,
        15, 24, 24, 25, 26, 10, 10, 7, 11, 11, 8, 20, 22, 22, 22, 22, 21, 23, 23, 23, 23,
        2, 1, 12, 53, 0, 12, 6, 15, 15, 8, 5, 2, 1, 4, 7, 21, 19, 17, 16, 18, 20, 12, 53, 49, 51, 52,
    ],
]
# fmt: on


def _tree(parents: list[int]) -> Layout:
    joints = tuple(f"joint_{joint}" for joint in range(len(parents)))
    bones = tuple((joint, parent) for joint, parent in enumerate(parents) if parent >= 0)
    return Layout(f"tree{len(parents)}", joints, bones, root=parents.index(-1))


SKELETONS = {len(parents): _tree(parents) for parents in _PARENTS}
