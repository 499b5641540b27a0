"""Three clinics with recordings of their own, and a federation of them in one process, without Flower."""

import json
from collections import defaultdict, deque
from contextlib import nullcontext
from itertools import count

import numpy as np

import fedgraph
from fedgraph.deploy.coordinator.dispatcher import Dispatcher
from fedgraph.deploy.coordinator.serve import serve
from fedgraph.deploy.provisioning.folders import CoordinatorSettings, SiteFolder
from fedgraph.deploy.provisioning.initialise import make_key
from fedgraph.deploy.site.join import prepare_site
from fedgraph.federation.payload import decode
from fedgraph.yaml_text import dump_yaml
from tests.runs.toy import EARLY, FRAMES, JOINTS

#: No clinic has every class, and `ward10` sorts after `ward9` only in natural order.
CLINICS = {"north": ["sit", "wave"], "ward9": ["clap", "wave"], "ward10": ["clap", "jump", "sit"]}
CLASSES = ["clap", "jump", "sit", "wave"]
#: Part of every path and subject id.
SECRET = "confidential"
ROUNDS, DEADLINE = 3, 30
MODEL = "tests.runs.toy:Model"
PLUGINS = [MODEL, "tests.deploy.test_privacy:FailsWithPath", "tests.deploy.test_secure_sums:OwnMessages"]
SETTINGS = {
    "preprocess.frames": FRAMES,
    "preprocess.normalise": "none",
    "report": False,
}


def write_recordings(root):
    """A folder for each clinic, and one manifest of all their clips, for the simulation."""
    root, rng = root / f"{SECRET}-recordings", np.random.default_rng(0)
    poses = dict(zip(CLASSES, rng.normal(size=(len(CLASSES), JOINTS, 3)), strict=True))
    pooled = ["path,label,subject,split,site"]
    for size, (clinic, classes) in enumerate(CLINICS.items(), start=3):
        (root / clinic).mkdir(parents=True)
        rows = []
        for number, split in enumerate(["train"] * 2 * size + ["test"] * 6):
            label, name = classes[number % len(classes)], f"{SECRET}-{number}.npy"
            np.save(root / clinic / name, np.float32(poses[label] + rng.normal(size=(8, JOINTS, 3))))
            rows.append(f"{name},{label},{SECRET}-{clinic}-{split}{number % 2},{split}")
        (root / clinic / "clips.csv").write_text("\n".join(["path,label,subject,split", *rows]))
        pooled += [f"{clinic}/{row},{clinic}" for row in rows]
    (root / "clips.csv").write_text("\n".join(pooled))
    return root


def recipe(method, settings=None, **flags):
    early = {f"method.{key}": value for key, value in EARLY.get(method, {}).items()}
    common = {"method": method, "model": MODEL, "rounds": ROUNDS, "threads": 1, "backend": "reference"}
    return common | {"settings": SETTINGS | early | (settings or {})} | flags


def simulate(recordings, out, method, settings=None, **flags):
    data = {"dataset": "folder", "data": recordings, "layout": "coco17", "device": "cpu"}
    return fedgraph.run(out=out, **data | recipe(method, settings, **flags))


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


class CrashError(Exception):
    """Ends a coordinator, as a kill would."""


class FakeNetwork:
    """A `Network` and its `Clock`. Time passes only when the coordinator sleeps.

    Attributes:
        delay: `delay(site, message)` is the seconds that the site takes, or None if the message gets lost.
        tamper: `tamper(site, message, answer)` is the bytes that arrive.
        away: By site, the time until which it is not connected.
        traffic: Each (site, message, the bytes that the site answered).
    """

    def __init__(self, sites):
        self.sites, self.now, self.away, self.traffic = sites, 0.0, {}, []
        self.delay = lambda site, message: 0
        self.tamper = lambda site, message, answer: answer
        self._queues, self._message_ids = defaultdict(deque), count()

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += 1
        assert self.now < 5000, "the coordinator waits for ever"

    def send(self, site, message):
        message_id, queue = str(next(self._message_ids)), self._queues[site]
        if (delay := self.delay(site, decode(message))) is not None:
            queue.append((max(self.now, queue[-1][0] if queue else 0) + delay, message_id, message))
        return message_id

    def poll(self):
        online = {site for site in self.sites if self.away.get(site, 0) <= self.now}
        answers = {}
        for site, queue in self._queues.items():
            while queue and (site not in online or queue[0][0] <= self.now):
                _, message_id, message = queue.popleft()
                answers[message_id] = self._deliver(site, message) if site in online else None
        return online, answers

    def _deliver(self, site, message):
        answer = self.sites[site].answer(message)
        self.traffic.append((site, decode(message), answer))
        return self.tamper(site, decode(message), answer)


class Federation:
    def __init__(self, folder, recordings, names=CLINICS, **join):
        self.folder, self.out, self._recordings = folder, folder / "run", recordings
        self.sites, self.classes = {}, []
        self.network = FakeNetwork(self.sites)
        #: The sites that `coordinator.yaml` lists when `serve` starts. By default, all.
        self.listed = None
        for name in names:
            (folder / name).mkdir(parents=True)
            self.configure(name)
            make_key(SiteFolder(folder / name))
            self.join(name, **join)

    def configure(self, name, **sections):
        settings = {"name": name, "address": "127.0.0.1:1", "allow": {"plugins": PLUGINS}} | sections
        (self.folder / name / "site.yaml").write_text(dump_yaml(settings))

    def join(self, name, **flags):
        """Start a site, or start it again with nothing but its disk."""
        own = {"dataset": "folder", "data": self._recordings / name, "layout": "coco17", "device": "cpu"}
        self.sites[name] = prepare_site(SiteFolder(self.folder / name), **own | flags)

    def ask_for(self, name, **privacy):
        """Start a site again, with this `privacy` section in its site.yaml."""
        self.configure(name, privacy=privacy)
        self.join(name)

    def answers(self, site=None, kind=None):
        traffic = self.network.traffic
        return [
            decode(sent)
            for by, asked, sent in traffic
            if site in (None, by) and kind in (None, asked["kind"])
        ]

    def serve(self, method, settings=None, quorum=None, **flags):
        federation = CoordinatorSettings(
            sites=self.listed or list(self.sites), quorum=quorum, classes=self.classes
        )
        dispatcher = Dispatcher(self.network, federation.sites, DEADLINE, self.network)
        flags = {"out": self.out} | recipe(method, settings, **flags)
        return serve(federation, lambda: nullcontext(dispatcher), **flags)

    def site_run(self, name):
        (path,) = (self.folder / name / "runs").iterdir()
        return path

    def absences(self):
        return [record["absent"] for record in lines_of(self.out / "metrics.jsonl")]


def step_of(message):
    """Such as ("train", 2)."""
    return message["kind"], message.get("request", {}).get("round_number")
