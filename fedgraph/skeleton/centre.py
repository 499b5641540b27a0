"""The joint in the middle of a skeleton. It needs no torch, since reading a layout may ask for it."""

from collections.abc import Iterable, Sequence


def central_joint(bones: Iterable[Sequence[int]], num_joints: int) -> int:
    """The joint of the largest connected part whose farthest joint is nearest."""
    neighbours: list[set[int]] = [set() for _ in range(num_joints)]
    for first, second in bones:
        neighbours[first].add(second)
        neighbours[second].add(first)

    def remoteness(joint: int) -> tuple[int, int]:
        reached, frontier, hops = {joint}, {joint}, 0
        while frontier := {each for near in frontier for each in neighbours[near]} - reached:
            reached |= frontier
            hops += 1
        return num_joints - len(reached), hops

    return min(range(num_joints), key=remoteness)
