"""`join --stay`, with the connection replaced by a list of messages."""

import shutil

import pytest

from fedgraph.config import RunConfig
from fedgraph.deploy.coordinator.enrolment import enrolment_message
from fedgraph.deploy.coordinator.resolution import enrolment_settings
from fedgraph.deploy.protocol import decode_message, encode_message
from fedgraph.deploy.provisioning.initialise import create_federation

pytestmark = pytest.mark.flower


def test_a_site_outlasts_recordings_that_are_out_of_reach_for_a_time(tmp_path, recordings, monkeypatch):
    from fedgraph.cli.federation.running import join
    from fedgraph.deploy.flower.site_loop import SiteLoop

    _, (folder,) = create_federation(tmp_path, ["north"], "127.0.0.1:1")
    data, away = shutil.copytree(recordings / "north", tmp_path / "data"), tmp_path / "away"
    config, answers = RunConfig(method={"name": "fedavg"}), []
    enrol = encode_message(enrolment_message("run", enrolment_settings(config), config))

    def answer_for(loop, sites):
        site = next(sites)
        data.rename(away)
        answers.append(decode_message(site.answer(enrol)))
        site = next(sites)
        away.rename(data)
        answers.append(decode_message(site.answer(enrol)))

    monkeypatch.setattr(SiteLoop, "answer_for", answer_for)
    join(
        folder.path,
        dataset="folder",
        data=data,
        layout="coco17",
        device="cpu",
        backend="reference",
        stay=True,
    )
    assert (answers[0]["failure"], answers[1]["profile"]["train_clips"]) == ("input", 6)
