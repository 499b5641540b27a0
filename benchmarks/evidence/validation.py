"""FedAvg with the default recipe on five folds of IRDS's training subjects: each stream, then their ensemble.

python -m benchmarks.evidence.validation --data PATH --out DIR
"""

import argparse
from pathlib import Path

import fedgraph
from fedgraph.comparison.trials import Trial
from fedgraph.runs.saved_run import SavedRun

FOLDS = 5
STREAMS = ("joint", "bone")


def train(data: str, out: Path, stream: str, fold: int) -> SavedRun:
    settings = {"data.validation": True, "data.fold": fold, "preprocess.stream": stream}
    result = fedgraph.run(
        method="fedavg",
        dataset="irds",
        data=data,
        threads=1,
        settings=settings | {"report": False, "federation.score_every": 100},
        out=out / f"{stream}-fold-{fold}",
        resume=True,
    )
    return SavedRun(result.path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    folds = [{name: train(arguments.data, arguments.out, name, k) for name in STREAMS} for k in range(FOLDS)]
    print("streams,all_clips,worst_subject")
    for names in [*([name] for name in STREAMS), STREAMS]:
        trial = Trial.of([[runs[name] for name in names] for runs in folds])
        worst = min(trial.accuracy_by(trial.subjects).values())
        print(f"{'+'.join(names)},{trial.correct.mean():.4f},{worst:.4f}")


if __name__ == "__main__":
    main()
