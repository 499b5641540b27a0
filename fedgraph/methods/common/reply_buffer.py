"""A buffer on disk, for a method that must see every reply before it can sum any."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from fedgraph.federation.payload import decode, encode
from fedgraph.methods import Reply


@contextmanager
def buffered(replies: Iterable[Reply]) -> Iterator[Iterator[Reply]]:
    """Write every reply to a temporary file, then read them back one at a time."""
    with tempfile.TemporaryFile() as file:
        sizes = [(reply.client, file.write(encode(reply.payload))) for reply in replies]
        file.seek(0)
        yield (Reply(client, decode(file.read(size))) for client, size in sizes)
