"""A user's folder of two sites, with activities that a model tells apart in a few steps."""

import numpy as np

from fedgraph.data.datasets.demo.activities import ACTIVITIES
from fedgraph.data.datasets.demo.performer import Performer

SITES = ("north", "south")
LABELS = ("drumming", "tree_pose")


def perform(label, seed):
    rng = np.random.default_rng(seed)
    return Performer.draw(rng).perform(ACTIVITIES[label], 0, rng)


def write_clinic(folder, labels=LABELS, joints=slice(None)):
    """Twelve subjects, of whom 0 to 3 are the test. Even ones are in the north."""
    folder.mkdir(exist_ok=True)
    rows = ["path,label,subject,site,split"]
    for subject in range(12):
        for label in labels:
            np.save(folder / f"{label}{subject}.npy", perform(label, subject)[:, joints])
            side = "test" if subject < 4 else "train"
            rows.append(f"{label}{subject}.npy,{label},{subject},{SITES[subject % 2]},{side}")
    (folder / "clips.csv").write_text("\n".join(rows))
    return folder
