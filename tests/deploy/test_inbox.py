from contextlib import closing
from threading import Event
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.flower


class Grid:
    """Has a reply to every ticket. As in Flower, a pull waits for each upload that has begun."""

    def __init__(self, *uploading):
        self.uploads = {ticket: Event() for ticket in uploading}

    def pull_messages(self, tickets):
        for ticket in self.uploads.keys() & tickets:
            assert self.uploads[ticket].wait(30)
        return [SimpleNamespace(metadata=SimpleNamespace(reply_to_message_id=to)) for to in [*tickets, ""]]


def inbox_of(grid):
    from fedgraph.deploy.flower.inbox import Inbox

    return closing(Inbox(grid))


def collect_some(inbox):
    while not (replies := inbox.collect()):
        pass
    return list(replies)


def test_a_stalled_upload_holds_up_only_its_own_site():
    grid = Grid("weights")
    with inbox_of(grid) as inbox:
        inbox.expect(1, "weights")
        inbox.expect(2, "other weights")
        assert collect_some(inbox) == ["other weights"]

        # If this overtook the weights, they would be taken for lost.
        inbox.expect(1, "ping")
        assert inbox.collect() == {}
        grid.uploads["weights"].set()
        assert [collect_some(inbox), collect_some(inbox)] == [["weights"], ["ping"]]
        assert inbox.collect() == {}


def test_a_failed_pull_is_not_swallowed():
    with inbox_of(SimpleNamespace(pull_messages=lambda tickets: 1 / 0)) as inbox:
        inbox.expect(1, "weights")
        with pytest.raises(ZeroDivisionError):
            collect_some(inbox)
