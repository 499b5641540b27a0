"""Train a PyG network of your own on real clips, with fedgraph's data set and transforms.

fedgraph data download irds
python examples/own_network.py [SkeletonData.zip]
"""

import sys

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphConv

import fedgraph.transforms as T
from fedgraph.data import SkeletonDataset

FRAMES, WIDTH, EPOCHS = 16, 16, 6


class Network(nn.Module):
    def __init__(self, joints: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = GraphConv(3, WIDTH), GraphConv(WIDTH, WIDTH)
        self.head = nn.Sequential(nn.BatchNorm1d(joints * WIDTH), nn.Linear(joints * WIDTH, classes))

    def forward(self, batch: Batch) -> Tensor:
        x = self.second(self.first(batch.x, batch.edge_index).relu(), batch.edge_index).relu()
        # Nodes are ordered (clip, person, frame, joint), and IRDS has one person.
        frames = x.view(batch.num_graphs, FRAMES, -1)
        return self.head(frames.amax(dim=1) - frames.amin(dim=1))


def main(path: str | None = None) -> None:
    torch.manual_seed(0)
    augmented = [T.SampleFrames(FRAMES, training=True), T.RandomTurn(0.3), T.RandomShrink()]
    train = SkeletonDataset("irds", path, split="train", transform=T.Compose([T.Normalise(), *augmented]))
    test = train.select("test", transform=T.Compose([T.Normalise(), T.SampleFrames(FRAMES)]))

    model = Network(train.layout.num_joints, train.num_classes)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.003)
    loader = DataLoader(train, batch_size=32, shuffle=True, drop_last=True, num_workers=2)
    for _ in range(EPOCHS):
        for batch in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(batch), batch.y).backward()
            optimizer.step()

    with torch.no_grad():
        predicted = torch.cat([model.eval()(batch).argmax(dim=1) for batch in DataLoader(test, 64)])
    print(f"Accuracy on {len(test)} clips of new people: {(predicted == test.labels).float().mean():.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
