"""A site imports and reads only what its own site.yaml names."""

import sys

import pytest

from fedgraph.deploy.protocol import encode_message
from fedgraph.errors import InputError
from fedgraph.federation.payload import decode
from tests.deploy.clinics import MODEL, PLUGINS, Federation

SOURCE = """
from pathlib import Path
from fedgraph.methods.fedavg import FedAvg as Method
from tests.runs.toy import Model
Path(__file__).with_name("marker").touch()
"""


@pytest.fixture
def marker(tmp_path, monkeypatch):
    """The file that importing the installed module `marking` leaves."""
    (tmp_path / "marking.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "marker"
    sys.modules.pop("marking", None)


@pytest.fixture
def north(tmp_path, recordings):
    """A federation of one site that has finished a run, whose messages the tests alter and send again."""
    federation = Federation(tmp_path, recordings, ["north"])
    federation.serve("fedavg", rounds=1)
    federation.join("north")
    return federation


def first(federation, kind):
    return next(message for _, message, _ in federation.network.traffic if message["kind"] == kind)


def answer(federation, message):
    return decode(federation.sites["north"].answer(encode_message(message)))


@pytest.mark.parametrize(("key", "name"), [("method", "marking:Method"), ("model", "marking:Model")])
def test_a_plugin_is_imported_only_once_the_site_allows_it(north, marker, key, name):
    # A plan need not keep what was said at enrolment.
    message = first(north, "train")
    message["plan"]["run"] = "another"
    message["plan"]["config"][key]["name"] = name
    for each in (first(north, "enrol") | {key: name}, message):
        assert answer(north, each)["failure"] == "not_allowed"
        assert f'allow: {{plugins: ["{name}"]}}' in str(north.sites["north"].outcome)
    assert not marker.exists()

    north.configure("north", allow={"plugins": [*PLUGINS, name]})
    north.join("north")
    assert "reply" in answer(north, message)
    assert marker.exists()


def test_a_site_declines_another_method_before_it_describes_its_data(federation):
    federation.configure("north", allow={"methods": ["fedavg"], "plugins": [MODEL]})
    federation.join("north")
    with pytest.raises(InputError, match=r"north: its site\.yaml does not allow"):
        federation.serve("apfl")
    assert [each.keys() for each in federation.answers("north")] == [{"version", "failure"}]
    assert "allow.methods" in str(federation.sites["north"].outcome)
    federation.join("north")
    assert federation.serve("fedavg", rounds=1).summary["rounds"] == 1


@pytest.mark.parametrize("data", [{"target": "subject"}, {"clients_by": "subject"}])
def test_the_coordinator_chooses_neither_a_sites_clips_nor_its_label_column(north, data):
    for message, terms in (
        (enrol := first(north, "enrol"), enrol),
        (plan := first(north, "train"), plan["plan"]),
    ):
        terms["terms"]["data"] = data
        assert answer(north, message)["failure"] == "not_allowed"
        assert "only this site may choose" in str(north.sites["north"].outcome)
