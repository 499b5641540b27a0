"""`fedgraph federation init`, and what `serve` and `join` refuse before they start anything."""

import os
import shutil
import subprocess
from importlib.util import find_spec

import pytest

from fedgraph.deploy.provisioning.folders import CoordinatorFolder, SiteFolder

flower = pytest.mark.flower


@pytest.mark.skipif(find_spec("flwr") is not None, reason="Flower is installed")
def test_without_the_extra_the_error_says_how_to_get_it(cli, tmp_path):
    done = cli("federation", "join", tmp_path)
    assert done.returncode == 2
    assert "make flower" in done.stderr


@flower
def test_each_party_gets_its_own_secret_and_no_other(cli, tmp_path):
    assert cli("federation", "init", tmp_path, "--sites", "007, Zürich,true").returncode == 0
    assert CoordinatorFolder(tmp_path / "coordinator").settings.sites == ["007", "Zürich", "true"]
    assert SiteFolder(tmp_path / "007").settings.name == "007"
    secrets = [path for path in tmp_path.rglob("*") if path.is_file() and b"PRIVATE" in path.read_bytes()]
    assert {path.relative_to(tmp_path).as_posix() for path in secrets} == {
        *(f"{site}/site.key" for site in ("007", "Zürich", "true")),
        *(f"coordinator/tls/{name}.key" for name in ("proxy", "proxy-ca", "superlink")),
    }
    assert {path.stat().st_mode & 0o777 for path in secrets} == {0o600}


@flower
def test_a_key_made_at_the_site_is_never_at_the_coordinator(cli, tmp_path):
    cli("federation", "init", tmp_path, "--sites", "north", "--no-keys")
    assert not list(tmp_path.rglob("site.key"))
    serve = ("federation", "serve", tmp_path / "coordinator", "--method", "fedavg")
    assert "Ask that site for the .pub file" in cli(*serve).stderr
    assert "--make-key" in cli("federation", "join", tmp_path / "north", "--dataset", "demo").stderr

    assert "north.pub" in cli("federation", "init", tmp_path / "north", "--make-key").stdout
    key = (tmp_path / "north" / "site.key").read_bytes()
    assert cli("federation", "init", tmp_path / "north", "--make-key").returncode == 2
    assert cli("federation", "init", tmp_path, "--sites", "north").returncode == 2
    assert (tmp_path / "north" / "site.key").read_bytes() == key


@flower
def test_two_sites_cannot_share_a_key(cli, tmp_path):
    cli("federation", "init", tmp_path, "--sites", "north,south")
    keys = tmp_path / "coordinator" / "keys"
    shutil.copyfile(keys / "north.pub", keys / "south.pub")
    done = cli("federation", "serve", tmp_path / "coordinator", "--method", "fedavg")
    assert "is the key of 'north' too" in done.stderr


@flower
@pytest.mark.parametrize(
    ("address", "listen"),
    [("localhost:9000", "127.0.0.1:9000"), ("[::1]:9000", "[::1]:9000"), ("fl.example.org:443", "443")],
)
def test_a_trial_listens_on_loopback_alone(cli, tmp_path, address, listen):
    cli("federation", "init", tmp_path, "--sites", "north", "--address", address)
    assert f"listen {listen} ssl;" in (tmp_path / "coordinator" / "nginx.conf").read_text()


@flower
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give either --sites"),
        (["--sites", "a,A"], "'A' is taken"),
        (["--sites", "coordinator"], "is taken"),
        (["--sites", "../up"], "cannot name a site"),
        (["--sites", "a,,b"], "cannot name a site"),
        (["--sites", "a", "--address", "host; root /:80"], "is no HOST:PORT"),
        (["--sites", "a", "--superlink-port", "8443"], "cannot use port 8443"),
        (["--make-key"], "There is no"),
    ],
)
def test_wrong_options_write_nothing(cli, tmp_path, options, message):
    done = cli("federation", "init", tmp_path / "new", *options)
    assert (done.returncode, message in done.stderr) == (2, True)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("sites", ['["north"]', "[north]  # the first", "\n  - north\n", "\n- north"])
def test_a_site_is_added_to_the_list_as_it_is_written(cli, tmp_path, sites):
    cli("federation", "init", tmp_path, "--sites", "north", "--address", "fl.example.org:8443")
    file = tmp_path / "coordinator" / "coordinator.yaml"
    before = file.read_text().replace('["north"]', sites)
    file.write_text(before)
    assert cli("federation", "add-site", file.parent, "007").returncode == 0
    assert CoordinatorFolder(file.parent).settings.sites == ["north", "007"]
    assert file.read_text().count("#") == before.count("#")
    new = SiteFolder(tmp_path / "007")
    assert (new.settings.name, new.settings.address) == ("007", "fl.example.org:8443")
    assert new.authority.read_bytes() == (tmp_path / "north" / "ca.crt").read_bytes()
    assert new.public_key.read_bytes() == (file.parent / "keys" / "007.pub").read_bytes()


def test_a_site_that_cannot_be_added_changes_nothing(cli, tmp_path):
    cli("federation", "init", tmp_path, "--sites", "north")
    file = tmp_path / "coordinator" / "coordinator.yaml"
    assert "is taken" in cli("federation", "add-site", file.parent, "North").stderr
    file.write_text(file.read_text().replace("address:", "# address:"))
    assert "Copy the line" in cli("federation", "add-site", file.parent, "south").stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["coordinator", "north"]
    assert CoordinatorFolder(file.parent).settings.sites == ["north"]


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("systemd-analyze") or os.environ.get("CI")), reason="needs systemd")
def test_systemd_accepts_the_units_and_finds_them_confined(cli, tmp_path):
    def analyse(*arguments):
        done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True, timeout=60)
        return done.returncode, done.stderr

    cli("federation", "init", tmp_path, "--sites", "Zürich", "--address", "fl.example.org:443")
    site = tmp_path / "Zürich" / "fedgraph-site.service"
    site.unlink()
    assert cli("federation", "init", site.parent, "--make-unit").returncode == 0
    for unit in (site, tmp_path / "coordinator" / "fedgraph-coordinator.service"):
        assert analyse("verify", unit) == (0, "")
        assert analyse("security", "--offline=true", "--threshold=25", unit)[0] == 0
    site.write_text(site.read_text().replace("ProtectSystem=strict", "ProtectSystem=all"))
    assert "protect system" in analyse("verify", site)[1].lower().replace("protectsystem", "protect system")
