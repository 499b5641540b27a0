"""What secure aggregation costs in time and bytes.

By default, the protocol's own work for one sum, in this process. With --flower, a plain and a secure run
of three sites as real processes on loopback, the second of which must end as its simulation does.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
from cryptography.hazmat.primitives.asymmetric import ec
from tabulate import tabulate

from benchmarks import sites_demo
from fedgraph.privacy.secure_aggregation.aggregator import MaskedSum, checked_offer
from fedgraph.privacy.secure_aggregation.messages import Group
from fedgraph.privacy.secure_aggregation.participant import Participant, introduce

Result = TypeVar("Result")

TOPIC, TASK = "train-1", "task"
EVERY_ROUND = ("train", "score", "reveal")
SECURE = ["--set", "privacy.secure_aggregation=true"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="+", default=[3, 10, 30])
    parser.add_argument("--values", type=int, default=150_000, help="in each site's vector")
    parser.add_argument("--flower", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/secure-aggregation"))
    parser.add_argument("--timeout", type=float, default=1800, help="seconds, for each run")
    asked = parser.parse_args()
    if asked.flower:
        rows = through_flower(asked.out, asked.rounds, asked.timeout)
    else:
        rows = [one_sum(sites, dropped, asked.values) for sites in asked.sites for dropped in (0, sites // 3)]
    print(tabulate(rows, headers="keys", floatfmt=".2f"))


def one_sum(count: int, dropped: int, values: int) -> dict[str, Any]:
    """Processor time, and the bytes of one site that stays, as a multiple of a float32 vector's."""
    names = [f"site{at:03d}" for at in range(count)]
    staying, seconds = names[dropped:], dict.fromkeys([*names, "coordinator"], 0.0)
    vectors = dict(zip(names, np.random.default_rng(0).integers(2**40, size=(count, values)), strict=True))

    def timed(party: str, step: Callable[..., Result], *arguments: Any) -> Result:
        started = time.process_time()
        result = step(*arguments)
        seconds[party] += time.process_time() - started
        return result

    with TemporaryDirectory() as scratch:
        keys = {name: ec.generate_private_key(ec.SECP384R1()) for name in names}
        folders = {name: Path(scratch) / name for name in names}
        group = Group("run", {name: introduce(name, keys[name], "run", folders[name]) for name in names}, 2)
        sites = {name: Participant(name, keys[name], group, folders[name]) for name in names}
        masked = MaskedSum(
            group, TOPIC, TASK, {name: timed(name, sites[name].offer, TOPIC) for name in names}
        )
        for name, offer in masked.offers.items():
            timed("coordinator", checked_offer, group, name, TOPIC, asdict(offer))
        for name in staying:
            vector, receipt = timed(name, sites[name].mask, masked.roster, TASK, vectors[name])
            timed("coordinator", masked.add, name, vector, receipt)
        tally = masked.tally
        confirmations = {name: timed(name, sites[name].confirm, tally) for name in staying if dropped}
        revealed = {
            name: timed(name, sites[name].reveal, tally, masked.sealed_for(name), confirmations)
            for name in staying
        }
        for name in staying:
            timed("coordinator", masked.are_shares, name, revealed[name])
        total = timed("coordinator", masked.unmask, revealed)
    if not np.array_equal(total, sum(vectors[name] for name in staying)):
        sys.exit("The unmasked sum is wrong.")
    last = names[-1]
    sent = len(json.dumps([asdict(masked.offers[last]), receipt, confirmations.get(last), revealed[last]]))
    tallies = [asdict(tally)] * (2 if dropped else 1)
    received = len(json.dumps([asdict(masked.roster), tallies, masked.sealed_for(last), confirmations]))
    return {
        "sites": count,
        "dropped": dropped,
        "a site, s": seconds[last],
        "coordinator, s": seconds["coordinator"],
        "keys and shares, kB": (sent + received) / 1e3,
        "sent / float32 vector": (sent + vector.nbytes) / (4 * values),
    }


def through_flower(out: Path, rounds: int, timeout: float) -> list[dict[str, Any]]:
    recipe: list[object] = ["--method", "apfl", "--rounds", rounds, "--threads", 1, "--set", "report=false"]
    sites_demo.start_afresh(out)
    data = ["--dataset", "demo", "--device", "cpu"]
    sites_demo.fedgraph("run", *data, *recipe, *SECURE, "--out", out / "simulation")
    rows: list[dict[str, Any]] = []
    for name, settings in (("plain", []), ("secure", SECURE)):
        (out / name).mkdir()
        sites_demo.run_federation(out / name, [*recipe, *settings], timeout)
        rows.append({"run": name} | per_round(out / name, rounds))
    real, simulated = (sites_demo.summary(out / each) for each in ("secure/coordinator", "simulation"))
    if real["model_digest"] != simulated["model_digest"]:
        sys.exit(f"The secure run did not end as its simulation did. See the logs in {out}.")
    plain, secure = rows
    return [*rows, {key: "ratio" if key == "run" else secure[key] / plain[key] for key in plain}]


def per_round(out: Path, rounds: int) -> dict[str, float]:
    """Means, without the exchanges that a run has only once."""
    files = out / "coordinator" / "exchanges.jsonl", out / "federation" / sites_demo.SITES[0] / "sent.jsonl"
    exchanges, answers = ([line for line in lines(path) if line["kind"] in EVERY_ROUND] for path in files)
    return {
        "exchanges": len(exchanges) / rounds,
        "s": sum(each["seconds"] for each in exchanges) / rounds,
        "Flower's s": sum(each["seconds"] - each["site_seconds"] for each in exchanges) / rounds,
        "MB sent by a site": sum(answer["bytes"] for answer in answers) / rounds / 1e6,
    }


def lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


if __name__ == "__main__":
    main()
