"""One step of `make gpu-check`.

python -m benchmarks.gpu_steps time --model stgat --precision bf16 --compiled
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch

import fedgraph
from fedgraph.bench import model_cases
from fedgraph.bench.cases import Case
from fedgraph.bench.suite import run_cases
from fedgraph.bench.table import render
from fedgraph.ops import precision as precisions
from fedgraph.ops.backend import resolve_backend

# Each model's workload, and its paper's frames.
MODELS: dict[str, tuple[Any, int]] = {
    "stgat": (model_cases.stgat, 128),
    "freqmixformer": (model_cases.freqmixformer, 64),
}
PRECISIONS = ("bf16", "tf32", "fp32")


def time_model(options: argparse.Namespace, precision: str) -> None:
    workload, frames = MODELS[options.model]
    baselines = ["compiled"] if options.compiled else []
    build = partial(workload, size=options.size, dtype=precisions.PRECISIONS[precision], baselines=baselines)
    case = Case(f"{options.model}/{options.size}-{precision}", build, frames)
    # By default cuDNN, which the baselines use, would round to TF32 in a float32 comparison.
    cudnn: Any = torch.backends.cudnn
    cudnn.conv.fp32_precision = "tf32" if precision == "tf32" else "ieee"
    torch.backends.cuda.matmul.fp32_precision = cudnn.conv.fp32_precision
    print(render(run_cases([case], options.device, options.clips, backend="fused")), flush=True)


def federation_repeats(device: torch.device, model: str) -> bool:
    digests = []
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            result = fedgraph.run(
                method="apfl",
                dataset="demo",
                model=model,
                rounds=1,
                out=Path(folder) / "run",
                settings={"device": str(device), "backend": "fused", "report": False},
            )
            digests.append(result.summary["model_digest"])
    print(f"{model}: {' and '.join(digests)}", flush=True)
    return digests[0] == digests[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["build", "federation", "time"])
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--model", choices=MODELS, default="stgat")
    parser.add_argument("--size", default="paper")
    parser.add_argument("--clips", type=int)
    parser.add_argument("--precision", choices=PRECISIONS, help="all three, if it is left out")
    parser.add_argument("--compiled", action="store_true", help="also time torch.compile")
    options = parser.parse_args()
    if options.step == "build":
        print(resolve_backend("fused", options.device))
    elif options.step == "time":
        for precision in [options.precision] if options.precision else PRECISIONS:
            time_model(options, precision)
    elif not federation_repeats(options.device, options.model):
        sys.exit("The two runs ended with different models.")


if __name__ == "__main__":
    main()
