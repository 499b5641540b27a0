"""Train a PyG model with fedgraph's layers beside `GCNConv`, on a skeleton of your own.

The task: does a five-joint hand wave its index finger or its little finger?
"""

import torch
import torch.nn.functional as F
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCNConv, Sequential, global_mean_pool
from torch_geometric.utils import to_undirected

from fedgraph.nn import FrequencyAttention, STGATConv

FRAMES, JOINTS = 12, 5
BONES = torch.tensor([[0, 1, 0, 3], [1, 2, 3, 4]])


def waving_hand(label: int) -> Data:
    x = 0.1 * torch.randn(FRAMES, JOINTS, 3)
    x[:, 2 + 2 * label, 0] += torch.sin(torch.arange(FRAMES) + 6 * torch.rand(1))
    bones_of_every_frame = torch.cat([BONES + frame * JOINTS for frame in range(FRAMES)], dim=1)
    # Nodes are ordered (frame, joint), and a batch puts its graphs one after another.
    return Data(x=x.flatten(0, 1), edge_index=to_undirected(bones_of_every_frame), y=torch.tensor([label]))


def hands(count: int) -> Batch:
    return Batch.from_data_list([waving_hand(index % 2) for index in range(count)])


torch.manual_seed(0)
model = Sequential(
    "x, edge_index, batch, num_frames",
    [
        (STGATConv(3, 16, BONES, num_joints=JOINTS, heads=4), "x, num_frames -> x"),
        torch.nn.ReLU(),
        (FrequencyAttention(16, 16, BONES, num_joints=JOINTS), "x, num_frames -> x"),
        torch.nn.BatchNorm1d(16),
        torch.nn.ReLU(),
        (GCNConv(16, 2), "x, edge_index -> x"),
        (global_mean_pool, "x, batch -> x"),
    ],
)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(60):
    data = hands(16)
    optimizer.zero_grad()
    F.cross_entropy(model(data.x, data.edge_index, data.batch, FRAMES), data.y).backward()
    optimizer.step()

data = hands(100)
predicted = model.eval()(data.x, data.edge_index, data.batch, FRAMES).argmax(dim=1)
print(f"Accuracy on 100 new synthetic clips: {(predicted == data.y).float().mean():.0%}")
