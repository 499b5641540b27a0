"""Distances and trees on any skeleton, given as an `edge_index`."""

from collections import deque

import torch
from torch import Tensor

from fedgraph.skeleton.centre import central_joint

UNREACHABLE = -1


def adjacency(edge_index: Tensor, num_joints: int) -> Tensor:
    """The undirected boolean adjacency matrix, without self-loops."""
    linked = torch.zeros(num_joints, num_joints, dtype=torch.bool)
    linked[edge_index[0].cpu(), edge_index[1].cpu()] = True
    return (linked | linked.t()).fill_diagonal_(False)


def hop_distances(edge_index: Tensor, num_joints: int) -> Tensor:
    """The number of bones between each pair of joints, or `UNREACHABLE`."""
    linked = adjacency(edge_index, num_joints).float()
    hops = torch.full((num_joints, num_joints), UNREACHABLE)
    frontier, distance = torch.eye(num_joints, dtype=torch.bool), 0
    while frontier.any():
        hops[frontier] = distance
        frontier, distance = (frontier.float() @ linked > 0) & (hops == UNREACHABLE), distance + 1
    return hops


def centre(edge_index: Tensor, num_joints: int) -> int:
    """`central_joint` of these bones."""
    return central_joint(edge_index.t().tolist(), num_joints)


def parents(edge_index: Tensor, num_joints: int, root: int) -> list[int]:
    """Each joint's parent in the breadth-first forest from `root`. A tree's root has -1."""
    linked = adjacency(edge_index, num_joints)
    parent: dict[int, int] = {}
    for start in (root, *range(num_joints)):
        queue = deque([] if start in parent else [start])
        parent.setdefault(start, -1)
        while queue:
            joint = queue.popleft()
            for neighbour in linked[joint].nonzero().flatten().tolist():
                if neighbour not in parent:
                    parent[neighbour] = joint
                    queue.append(neighbour)
    return [parent[joint] for joint in range(num_joints)]
