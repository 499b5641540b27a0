"""A stock Flower app on fedgraph's data set, transforms and STGAT. docs/pyg.md says how to start it.

Every party reads the same public data set. A node trains on its share of the clients, and the server scores
the held-out subjects.
"""

import torch
import torch.nn.functional as F
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from torch.utils.data import ConcatDataset
from torch_geometric.loader import DataLoader

import fedgraph.transforms as T
from fedgraph.data import SkeletonDataset
from fedgraph.models import STGAT

FRAMES = 32
ARCHITECTURE = {"widths": [32], "strides": [1], "joint_features": True, "frame_stack": 4, "readout": 64}

client_app = ClientApp()
server_app = ServerApp()


def load(context: Context) -> tuple[SkeletonDataset, STGAT]:
    data = SkeletonDataset(str(context.run_config["dataset"]), str(context.run_config["data"]) or None)
    return data, STGAT(data.layout, data.num_classes, **ARCHITECTURE)


@client_app.train()
def train(message: Message, context: Context) -> Message:
    data, model = load(context)
    model.load_state_dict(message.content["arrays"].to_torch_state_dict())
    share, shares = int(context.node_config["partition-id"]), int(context.node_config["num-partitions"])
    torch.manual_seed(int(message.content["config"]["server-round"]) * shares + share)
    transform = T.Preprocess(data.preprocess, frames=FRAMES, training=True)
    clips = ConcatDataset([data.select("train", name, transform) for name in data.clients[share::shares]])

    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    for batch in DataLoader(clips, batch_size=16, shuffle=True):
        optimizer.zero_grad()
        F.cross_entropy(model(batch), batch.y).backward()
        optimizer.step()
    reply = {"arrays": ArrayRecord(model.state_dict()), "metrics": MetricRecord({"num-examples": len(clips)})}
    return Message(RecordDict(reply), reply_to=message)


@server_app.main()
def serve(grid: Grid, context: Context) -> None:
    torch.manual_seed(0)
    data, model = load(context)
    test = data.select("test", transform=T.Preprocess(data.preprocess, frames=FRAMES))

    def score(server_round: int, arrays: ArrayRecord) -> MetricRecord:
        model.load_state_dict(arrays.to_torch_state_dict())
        with model.evaluating():
            predicted = torch.cat([model(batch).argmax(dim=1) for batch in DataLoader(test, 64)])
        accuracy = (predicted == test.labels).float().mean().item()
        print(f"Round {server_round}: accuracy {accuracy:.1%} on {len(test)} held-out clips")
        return MetricRecord({"accuracy": accuracy})

    rounds = int(context.run_config["rounds"])
    FedAvg(fraction_evaluate=0).start(grid, ArrayRecord(model.state_dict()), rounds, evaluate_fn=score)
