"""What leaves a site, read from the bytes on the wire."""

import hashlib

import numpy as np
import pytest

from fedgraph.errors import InputError
from fedgraph.federation.payload import decode, named_tensors
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.registry import METHODS
from fedgraph.runs.model_builder import model_builder
from fedgraph.runs.saved_run import SavedRun
from fedgraph.training.weights import TensorNames
from tests.deploy.clinics import CLASSES, CLINICS, SECRET, lines_of

#: What docs/privacy.md lists, beside the model, the loss, the confusion matrix, the sums and the last digest.
ALSO_SENT = {
    "scaffold": {"control_change"},
    "fednova": {"mass"},
    "ifca": {"cluster"},
    "fedap": {"statistics"},
}
CALIBRATION_SUMS = {"subjects", "losses", "histograms"}


def answers(federation, site=None):
    return [answer for sender, _, answer in federation.network.traffic if site in (None, sender)]


def tensor_names(federation):
    run = SavedRun(federation.out)
    return TensorNames.of(model_builder(run.config, run.layout, len(run.classes), "reference")())


@pytest.mark.parametrize("method", [name for name, each in METHODS.items() if not each.pools_data])
def test_no_clip_path_or_subject_is_ever_in_a_message(federation, recordings, tmp_path, method):
    federation.serve(method, rounds=2)
    kept = b"".join(path.read_bytes() for path in federation.out.rglob("*") if path.is_file())
    sent = b"".join(answers(federation))
    assert SECRET.encode() not in sent + kept
    assert str(tmp_path).encode() not in sent
    clips = [np.load(path) for path in recordings.glob("*/*.npy")]
    assert not any(frame[0].tobytes() in sent for clip in clips for frame in clip)

    # A transformed clip would need a place in a message, and every place is accounted for.
    places, of_the_model = set(), tensor_names(federation).all
    for answer in map(decode, answers(federation)):
        assert set(answer) <= {"version", "profile", "reply", "record", "state", "seconds"}
        assert set(answer.get("record", ())) <= {"loss"}
        places |= set(answer.get("reply", ()))
        for path, _ in named_tensors(answer):
            assert path[1] in ("confusion", "statistics", *CALIBRATION_SUMS) or path[-1] in of_the_model
    sums = set() if method == "local" else CALIBRATION_SUMS
    assert places == {"model", "loss", "confusion", "state_digest"} | sums | ALSO_SENT.get(method, set())


@pytest.mark.parametrize(("method", "part"), [("fedbn", "norm"), ("fedper", "head"), ("local", "all")])
def test_personal_layers_are_never_named_in_a_message(federation, method, part):
    federation.serve(method)
    names = tensor_names(federation)
    sent = {path[-1] for answer in answers(federation) for path, _ in named_tensors(decode(answer))}
    assert getattr(names, part)
    assert sent - {"confusion"} - CALIBRATION_SUMS == names.all - getattr(names, part)


@pytest.mark.parametrize("method", ["fedbn", "fedper", "fedrep", "apfl", "ditto"])
def test_personal_values_are_never_in_a_message(federation, method):
    personal = []

    def read_the_disk(site, message, answer):
        for path in (federation.folder / site).glob("runs/*/state/*"):
            personal.extend(tensor for _, tensor in named_tensors(decode(path.read_bytes())))
        return answer

    federation.network.tamper = read_the_disk
    # Three steps or more, since a private model starts as the shared one and Ditto's first pull is zero.
    federation.serve(method, {"train.batch_size": 2})
    sent = b"".join(answers(federation))
    values = [tensor for tensor in personal if tensor.is_floating_point() and tensor.numel() > 1]
    assert values
    assert not any(tensor.numpy().tobytes() in sent for tensor in values)
    assert b"alpha" not in sent
    assert SavedRun(federation.out).checkpoint.models.keys() <= {"general"}


@pytest.mark.parametrize("method", ["fedbn", "fedap"])
def test_batch_norm_layers_are_not_collected_for_an_unseen_site(federation, method):
    with pytest.raises(InputError, match="would collect the other sites' batch norm layers"):
        federation.serve(method, {"federation.unseen": ["north"]})


def test_without_calibration_no_sums_leave(federation):
    federation.serve("fedavg", {"federation.calibrate": False}, rounds=1)
    assert not any(CALIBRATION_SUMS & set(decode(answer).get("reply", ())) for answer in answers(federation))


class FailsWithPath(FedAvg):
    def train(self, trainer, message, state):
        if trainer.client.name == "north":
            raise OSError(f"cannot read /{SECRET}/clip.npy")
        return super().train(trainer, message, state)


def test_the_text_of_an_error_stays_at_the_site(federation, caplog):
    federation.serve("tests.deploy.test_privacy:FailsWithPath", rounds=1)
    assert federation.absences() == [["north"]]
    assert SECRET in caplog.text
    assert SECRET.encode() not in b"".join(answers(federation))


def test_a_sites_log_lists_all_that_left_it(federation):
    federation.serve("scaffold")
    for clinic in CLINICS:
        entries, sent = lines_of(federation.folder / clinic / "sent.jsonl"), answers(federation, clinic)
        assert [entry["sha256"] for entry in entries] == [hashlib.sha256(each).hexdigest() for each in sent]
        for entry, answer in zip(entries, sent, strict=True):
            sizes = {"/".join(path): tensor.nbytes for path, tensor in named_tensors(decode(answer))}
            assert {each["name"]: each["bytes"] for each in entry["tensors"]} == sizes
    enrolment, training, scoring, *_ = entries
    assert enrolment["values"]["profile"]["classes"] == CLINICS[clinic]
    assert training["values"]["record"] == lines_of(federation.out / "metrics.jsonl")[0]["train"][clinic]
    assert (scoring["kind"], scoring["round"]) == ("score", 1)
    assert np.shape(scoring["values"]["reply"]["confusion"]) == (len(CLASSES), len(CLASSES))
