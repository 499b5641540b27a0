"""The Flower app. Both of its halves only pass bytes on."""

import json
from contextlib import closing, suppress
from multiprocessing.connection import Connection

import numpy as np
from flwr.app import Array, ArrayRecord, Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp

from fedgraph.deploy.flower.inbox import Inbox
from fedgraph.deploy.flower.pipe import connect

# Flower drops a reply that is later than this. Our own deadline decides, so it is out of the way.
_TTL_SECONDS = 7 * 24 * 3600

server_app = ServerApp()
client_app = ClientApp()


@server_app.main()
def relay_for_coordinator(grid: Grid, context: Context) -> None:
    """Obey `serve` until it hangs up. `SuperLinkNetwork` is the other end."""
    with connect() as pipe, closing(Inbox(grid)) as inbox, suppress(EOFError):
        while True:
            node = json.loads(pipe.recv_bytes())
            if node is None:
                _report(grid, inbox.collect(), pipe)
            else:
                message = Message(_packed(pipe.recv_bytes()), node, "query", ttl=_TTL_SECONDS)
                (ticket,) = grid.push_messages([message])
                inbox.expect(node, ticket)
                pipe.send_bytes(ticket.encode())


@client_app.query()
def relay_for_site(message: Message, context: Context) -> Message:
    try:
        with connect() as pipe:
            pipe.send_bytes(_unpacked(message))
            return Message(_packed(pipe.recv_bytes()), reply_to=message)
    except Exception:  # Flower would send the error's text, and with it a path, to the coordinator
        return Message(Error(0, "The site did not answer."), reply_to=message)


def _report(grid: Grid, answers: dict[str, Message], pipe: Connection) -> None:
    lost = [ticket for ticket, reply in answers.items() if reply.has_error()]
    answered = [ticket for ticket in answers if ticket not in lost]
    news = {"online": list(grid.get_node_ids()), "lost": lost, "answered": answered}
    pipe.send_bytes(json.dumps(news).encode())
    for ticket in answered:
        pipe.send_bytes(_unpacked(answers[ticket]))


def _packed(letter: bytes) -> RecordDict:
    """As an array, which Flower sends in parts."""
    return RecordDict({"letter": ArrayRecord({"bytes": Array(np.frombuffer(letter, np.uint8))})})


def _unpacked(message: Message) -> bytes:
    try:
        return bytes(message.content.array_records["letter"]["bytes"].numpy().tobytes())
    except (KeyError, ValueError, TypeError, EOFError):
        return b""
