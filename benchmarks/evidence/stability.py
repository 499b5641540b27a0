"""How much CF-STGAT's clusters change from one clustering to the next.

python -m benchmarks.evidence.stability RUN...
"""

import json
import sys
from pathlib import Path


def main() -> None:
    print("run,round,cluster_sizes,ari,churn")
    for run in map(Path, sys.argv[1:]):
        for line in map(json.loads, (run / "metrics.jsonl").read_text(encoding="utf-8").splitlines()):
            server = line["server"]
            if server["reclustered"]:
                sizes = " ".join(map(str, server["cluster_sizes"]))
                print(run.name, line["round"], sizes, server.get("ari", ""), server.get("churn", ""), sep=",")


if __name__ == "__main__":
    main()
