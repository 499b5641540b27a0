"""What the last clusters of a run have in common.

python -m benchmarks.evidence.clusters RUN...

The runs are on Kinder-Gator with a client per subject, or on NW-UCLA with one per subject and camera.
It prints each run's adjusted Rand index against the known groups: 1 is exact, and 0 is chance.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from sklearn.metrics import adjusted_rand_score

from fedgraph.data.datasets.kinder_gator import SITES

_SITE_OF = {subject: site for site, (_, train, _) in SITES.items() for subject in train}
# For each data set, the ways to group a client by its name.
GROUPINGS: dict[str, dict[str, Callable[[str], str]]] = {
    "kinder-gator": {"age group": lambda name: SITES[_SITE_OF[name]][0], "site": lambda name: _SITE_OF[name]},
    "nw-ucla": {"camera": lambda name: name[-3:], "subject": lambda name: name[:3]},
}


def last_membership(run: Path) -> dict[str, int]:
    records = map(json.loads, (run / "metrics.jsonl").read_text(encoding="utf-8").splitlines())
    return [record["server"]["membership"] for record in records if "membership" in record["server"]][-1]


def main() -> None:
    print("method,seed,cluster_sizes,against,ari")
    for run in map(Path, sys.argv[1:]):
        dataset = json.loads((run / "summary.json").read_text(encoding="utf-8"))["dataset"]
        membership = last_membership(run)
        clusters = list(membership.values())
        sizes = " ".join(str(size) for _, size in Counter(clusters).most_common())
        for grouping, group_of in GROUPINGS[dataset].items():
            # The index of two empty lists is 1, so a run that formed no clusters gets no figure.
            ari = f"{adjusted_rand_score([*map(group_of, membership)], clusters):.3f}" if clusters else ""
            print(run.parent.name, run.name.removeprefix("seed-"), sizes, grouping, ari, sep=",")


if __name__ == "__main__":
    main()
