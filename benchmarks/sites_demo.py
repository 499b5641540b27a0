"""A coordinator, its proxy and three sites as real processes on loopback, checked against the simulation.

It also reports what Flower adds to a round: each exchange's time, less the slowest site's own work.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from benchmarks.slow_line import SlowLine
from fedgraph.deploy.processes import ChildProcess, free_ports
from fedgraph.errors import RunError

SITES = ("rhythm", "robotic", "yoga")
FEDGRAPH = (sys.executable, "-m", "fedgraph")
MARKER = ".sites-demo"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="apfl")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/sites-demo"))
    parser.add_argument("--timeout", type=float, default=1800, help="seconds")
    parser.add_argument("--size", help="the model's size")
    parser.add_argument("--line", type=float, help="the first site's line, in Mbit/s")
    asked = parser.parse_args()
    out = asked.out
    recipe = ["--method", asked.method, "--rounds", asked.rounds, "--threads", 1]
    recipe += ["--size", asked.size] if asked.size else []
    start_afresh(out)

    say("Simulating the federation in one process, on the synthetic demo data.")
    fedgraph("run", "--dataset", "demo", "--device", "cpu", *recipe, "--out", out / "simulation")
    say("Running it again with a coordinator, nginx and three sites.")
    run_federation(out, recipe, asked.timeout, asked.line)

    real, simulated = (summary(out / name) for name in ("coordinator", "simulation"))
    say(f"model_digest of the sites:      {real['model_digest']}")
    say(f"model_digest of the simulation: {simulated['model_digest']}")
    if real["model_digest"] != simulated["model_digest"] or real["accuracy"] != simulated["accuracy"]:
        sys.exit(f"The sites did not end as the simulation did. See the logs in {out}.")
    say(f"They are equal. The report is {out / 'coordinator' / 'report.html'}")
    overheads = overhead_by_round(out / "coordinator" / "exchanges.jsonl")
    each_round = ", ".join(f"{each:.1f}" for each in overheads)
    say(f"Flower's overhead per round: {statistics.median(overheads):.1f} s (the median of {each_round}).")
    at_sites, in_process = (each["seconds"] / asked.rounds for each in (real, simulated))
    say(f"A round took {at_sites:.1f} s in all, and {in_process:.1f} s in the simulation.")


def start_afresh(out: Path) -> None:
    if (out / MARKER).exists():
        shutil.rmtree(out)
    elif out.exists():
        sys.exit(f"{out} exists, and this demo did not write it. Move it away, or choose another --out.")
    out.mkdir(parents=True)
    (out / MARKER).touch()


def run_federation(out: Path, recipe: list[object], timeout: float, line: float | None = None) -> None:
    folders = out / "federation"
    proxy_port, superlink_port = free_ports(2)
    address = f"127.0.0.1:{proxy_port}"
    init = ["--sites", ",".join(SITES), "--address", address, "--superlink-port", superlink_port]
    fedgraph("federation", "init", folders, *init, stdout=subprocess.DEVNULL)
    commands = {
        "coordinator": [
            "serve",
            folders / "coordinator",
            *recipe,
            "--quorum",
            len(SITES),
            "--deadline",
            timeout,
        ],
        # The demo data has a client of each site's name, and a site takes that share alone.
        **{site: ["join", folders / site, "--dataset", "demo", "--device", "cpu"] for site in SITES},
    }
    with ExitStack() as stack:
        if line:
            settings = folders / SITES[0] / "site.yaml"
            slow = stack.enter_context(SlowLine(proxy_port, line))
            settings.write_text(settings.read_text().replace(address, slow.address))
        parties = {
            name: stack.enter_context(
                ChildProcess(
                    name, [*FEDGRAPH, "federation", *command, "--out", out / name], out / f"{name}.log"
                )
            )
            for name, command in commands.items()
        }
        follow(parties, timeout)


def follow(parties: Mapping[str, ChildProcess], timeout: float) -> None:
    """Show what each party prints, until all have finished."""
    give_up = time.monotonic() + timeout
    while True:
        codes = {name: party.exit_code for name, party in parties.items()}
        for name, party in parties.items():
            for line in filter(str.strip, party.new_lines().splitlines()):
                say(f"{name:>11} | {line}")
            if codes[name]:
                raise party.failure()
        if None not in codes.values():
            return
        if time.monotonic() > give_up:
            raise RunError(f"The federation did not finish in {timeout:.0f} s.")
        time.sleep(0.5)


def overhead_by_round(exchanges_file: Path) -> list[float]:
    overheads: dict[int, float] = defaultdict(float)
    for exchange in map(json.loads, exchanges_file.read_bytes().splitlines()):
        overheads[exchange["round"]] += exchange["seconds"] - exchange["site_seconds"]
    return list(overheads.values())


def fedgraph(*arguments: object, stdout: int | None = None) -> None:
    if code := subprocess.run([*FEDGRAPH, *map(str, arguments)], stdout=stdout).returncode:
        sys.exit(code)


def summary(run: Path) -> dict:
    return json.loads((run / "summary.json").read_bytes())


def say(line: str) -> None:
    print(line, flush=True)


if __name__ == "__main__":
    try:
        main()
    except RunError as error:
        sys.exit(f"Error: {error}")
