"""What the last clusters of a run on Kinder-Gator, with a client per subject, have in common.

python -m benchmarks.evidence.clusters RUN...

It prints each run's adjusted Rand index against the age groups and the sites: 1 is exact, and 0 is chance.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from sklearn.metrics import adjusted_rand_score

from fedgraph.data.datasets.kinder_gator import SITES


def last_membership(run: Path) -> dict[str, int]:
    records = map(json.loads, (run / "metrics.jsonl").read_text(encoding="utf-8").splitlines())
    return [record["server"]["membership"] for record in records if "membership" in record["server"]][-1]


def main() -> None:
    site_of = {subject: site for site, (_, train, _) in SITES.items() for subject in train}
    print("method,seed,children_and_adults_by_cluster,ari_age_group,ari_site")
    for run in map(Path, sys.argv[1:]):
        membership = last_membership(run)
        clusters, sites = list(membership.values()), [site_of[subject] for subject in membership]
        ages = [SITES[site][0] for site in sites]
        counts = Counter(zip(clusters, ages, strict=True))
        mix = " ".join(f"{counts[k, 'child']}+{counts[k, 'adult']}" for k in sorted(set(clusters)))
        # The index of two empty lists is 1, so a run that formed no clusters gets no figure.
        scores = (
            f"{adjusted_rand_score(groups, clusters):.3f}" if clusters else "" for groups in (ages, sites)
        )
        print(run.parent.name, run.name.removeprefix("seed-"), mix, *scores, sep=",")


if __name__ == "__main__":
    main()
