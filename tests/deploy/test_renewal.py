"""`federation renew`, and the handover of a new authority to the sites."""

import json
import shutil

import pytest

from fedgraph.deploy.coordinator.handover import AuthorityHandover
from fedgraph.deploy.provisioning.certificates import ProxyCertificate
from fedgraph.deploy.provisioning.credentials import issue_certificate, read_certificates
from fedgraph.deploy.provisioning.initialise import create_federation
from fedgraph.deploy.site.join import prepare_site
from tests.deploy.clinics import FakeNetwork
from tests.deploy.hospital import as_arguments, hospital_certificate


class Study:
    def __init__(self, folder, cli):
        self.coordinator, self.sites = create_federation(folder, ["north", "ward9"], "127.0.0.1:8443")
        self.tls, self._cli = self.coordinator.tls, cli

    def as_released(self, days):
        """Release 0.1.0 kept no key of its authority."""
        for path in self.tls.glob("proxy*"):
            path.unlink()
        authority = issue_certificate(self.tls, "proxy", ["127.0.0.1"], days)
        for site in self.sites:
            shutil.copyfile(authority, site.authority)

    def renew(self, *options):
        return self._cli("federation", "renew", self.coordinator.path, *options)

    def status(self):
        return json.loads(self._cli("federation", "status", self.coordinator.path, "--json").stdout)

    def trusting(self):
        """Whether each site has the root of the certificate in use."""
        top = read_certificates(self.tls / "proxy.crt")[-1]
        (root,) = read_certificates(self.tls / "proxy-ca.crt")
        top.verify_directly_issued_by(root)
        return [root in read_certificates(site.authority) for site in self.sites]

    def connect(self, recordings, *sites):
        data = {"dataset": "folder", "data": recordings / "north", "layout": "coco17", "device": "cpu"}
        network = FakeNetwork({site.settings.name: prepare_site(site, **data) for site in sites})
        handover = AuthorityHandover(network, ProxyCertificate(self.coordinator))
        assert [handover.poll()[1] for _ in range(3)] == [{}] * 3


@pytest.fixture
def study(tmp_path, cli):
    return Study(tmp_path / "study", cli)


def test_sites_need_nothing_for_a_certificate_from_the_same_authority(study):
    before = {name: (study.tls / name).read_bytes() for name in ("proxy.crt", "proxy.key")}
    assert "in 364 days" in study.renew().stdout
    assert all((study.tls / name).read_bytes() != content for name, content in before.items())
    assert all((study.tls / "previous" / name).read_bytes() == content for name, content in before.items())
    assert study.trusting() == [True, True]
    assert {path.stat().st_mode & 0o777 for path in study.tls.rglob("*.key")} == {0o600}


def test_a_released_folder_changes_its_certificate_once_every_site_has_the_new_authority(
    study, recordings, cli
):
    study.as_released(days=20)
    assert "federation renew" in cli("federation", "status", study.coordinator.path).stdout
    assert "north, ward9" in study.renew().stdout
    study.connect(recordings, study.sites[0])
    assert "lack: ward9." in study.renew().stdout
    status = study.status()
    assert (status["renewal_waits_for"], status["certificate"]["days_left"]) == (["ward9"], 19)
    assert study.trusting() == [True, True]
    study.connect(recordings, study.sites[1])
    status = study.status()
    assert (status["renewal_waits_for"], status["certificate"]["days_left"]) == (None, 364)
    assert study.trusting() == [True, True]


def test_a_site_keeps_an_authority_that_it_chose_itself(study, recordings, tmp_path):
    study.as_released(days=20)
    shutil.copyfile(hospital_certificate(tmp_path / "own")["--root"], study.sites[0].authority)
    study.renew()
    study.connect(recordings, *study.sites)
    assert len(read_certificates(study.sites[0].authority)) == 1
    assert study.status()["renewal_waits_for"] == ["north"]
    assert "is their ca.crt: north." in study.renew("--now").stdout
    assert study.trusting() == [False, True]


def test_a_certificate_that_sites_would_refuse_is_not_taken(study, tmp_path):
    own, before = tmp_path / "own", (study.tls / "proxy.crt").read_bytes()
    good = hospital_certificate(own)
    for options, cause in (
        (good | {"--certificate": own / "server.crt"}, "every intermediate"),
        (good | {"--root": own / "intermediate.crt"}, "their root"),
        (good | {"--key": study.tls / "proxy.key"}, "The key is not that of"),
        (good | {"--key": own / "absent.key"}, "There is no"),
        (good | {"--root": own / "server.key"}, "no PEM certificate"),
        (hospital_certificate(tmp_path / "elsewhere", host="fl.example.org"), "mismatch"),
        ({"--key": own / "server.key"}, "needs all of"),
    ):
        done = study.renew(*as_arguments(options), "--now")
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert (study.tls / "proxy.crt").read_bytes() == before
    assert study.status()["renewal_waits_for"] is None


def test_a_site_that_is_added_during_a_renewal_gets_both_authorities(study, cli):
    study.as_released(days=20)
    study.renew()
    cli("federation", "add-site", study.coordinator.path, "east")
    assert len(read_certificates(study.coordinator.path.parent / "east" / "ca.crt")) == 2
    assert study.status()["renewal_waits_for"] == ["north", "ward9"]


def test_a_renewal_ends_when_the_site_that_it_waited_for_is_removed(study, recordings):
    study.as_released(days=20)
    study.renew()
    study.connect(recordings, study.sites[0])
    file = study.coordinator.settings_file
    file.write_text(file.read_text().replace(', "ward9"', ""))
    study.connect(recordings, study.sites[0])
    assert study.status()["certificate"]["days_left"] == 364


def test_ones_own_certificate_is_not_replaced_by_one_that_its_sites_would_not_take(study, tmp_path):
    study.renew(*as_arguments(hospital_certificate(tmp_path / "own", days=20)), "--now")
    done = study.renew()
    assert (done.returncode, "--certificate" in done.stderr) == (2, True)
    assert study.status()["renewal_waits_for"] is None
    assert "in 364 days" in study.renew("--now").stdout
