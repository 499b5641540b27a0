from contextlib import closing
from threading import Event
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.flower


class Grid:
    """Has a reply to every message_id. As in Flower, a pull waits for each upload that has begun."""

    def __init__(self, *uploading):
        self.uploads = {message_id: Event() for message_id in uploading}

    def pull_messages(self, message_ids):
        for message_id in self.uploads.keys() & message_ids:
            assert self.uploads[message_id].wait(30)
        return [
            SimpleNamespace(metadata=SimpleNamespace(reply_to_message_id=to)) for to in [*message_ids, ""]
        ]


def buffer_of(grid):
    from fedgraph.deploy.flower.reply_buffer import ReplyBuffer

    return closing(ReplyBuffer(grid))


def collect_some(buffer):
    while not (replies := buffer.collect()):
        pass
    return list(replies)


def test_a_stalled_upload_holds_up_only_its_own_site():
    grid = Grid("weights")
    with buffer_of(grid) as buffer:
        buffer.expect(1, "weights")
        buffer.expect(2, "other weights")
        assert collect_some(buffer) == ["other weights"]

        # If this overtook the weights, they would be taken for lost.
        buffer.expect(1, "ping")
        assert buffer.collect() == {}
        grid.uploads["weights"].set()
        assert [collect_some(buffer), collect_some(buffer)] == [["weights"], ["ping"]]
        assert buffer.collect() == {}


def test_a_failed_pull_is_not_swallowed():
    with buffer_of(SimpleNamespace(pull_messages=lambda message_ids: 1 / 0)) as buffer:
        buffer.expect(1, "weights")
        with pytest.raises(ZeroDivisionError):
            collect_some(buffer)
