"""Real runs on the demo data, made as small as they can be."""

import fedgraph

QUICK = {"preprocess.frames": 4, "train.batch_size": 64, "federation.calibrate": False, "report": False}
QUICK_FLAGS = [part for key, value in QUICK.items() for part in ("--set", f"{key}={value}")]


def quick_run(out, method="fedavg", settings=None, **options):
    options = {"dataset": "demo", "rounds": 1, "threads": 1} | options
    return fedgraph.run(method=method, settings=QUICK | (settings or {}), out=out, **options)
