"""Replies that wait on disk, for a method that must see them all before it can sum any."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from fedgraph.federation.method import Reply
from fedgraph.federation.payload import decode, encode


@contextmanager
def spooled(replies: Iterable[Reply]) -> Iterator[Iterator[Reply]]:
    """Draw every reply into a nameless temporary file, and give them back one at a time."""
    with tempfile.TemporaryFile() as file:
        sizes = [(reply.client, file.write(encode(reply.payload))) for reply in replies]
        file.seek(0)
        yield (Reply(client, decode(file.read(size))) for client, size in sizes)
