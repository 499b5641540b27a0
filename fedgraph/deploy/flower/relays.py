"""The Flower app: two relays that pass bytes between Flower and the local `serve` or `join`."""

import json
from contextlib import closing, suppress
from multiprocessing.connection import Connection

import numpy as np
from flwr.app import Array, ArrayRecord, Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp

from fedgraph.deploy.flower.relay_socket import connect
from fedgraph.deploy.flower.reply_buffer import ReplyBuffer

# Flower drops a reply that is later than this. It is long, so that only our own deadline applies.
_TTL_SECONDS = 7 * 24 * 3600
# Every release must use this key, so that parties of different versions can report the mismatch.
_RECORD_KEY = "letter"

server_app = ServerApp()
client_app = ClientApp()


@server_app.main()
def relay_for_coordinator(grid: Grid, context: Context) -> None:
    """Send and poll for `serve` until it disconnects. `SuperLinkNetwork` is the other end."""
    with connect() as connection, closing(ReplyBuffer(grid)) as replies, suppress(EOFError):
        while True:
            node = json.loads(connection.recv_bytes())
            if node is None:
                _send_status(grid, replies.collect(), connection)
            else:
                message = Message(_packed(connection.recv_bytes()), node, "query", ttl=_TTL_SECONDS)
                (message_id,) = grid.push_messages([message])
                replies.expect(node, message_id)
                connection.send_bytes(message_id.encode())


@client_app.query()
def relay_for_site(message: Message, context: Context) -> Message:
    try:
        with connect() as connection:
            connection.send_bytes(_unpacked(message))
            return Message(_packed(connection.recv_bytes()), reply_to=message)
    except Exception:  # Flower would send the error's text, and with it a path, to the coordinator
        return Message(Error(0, "The site did not answer."), reply_to=message)


def _send_status(grid: Grid, answers: dict[str, Message], connection: Connection) -> None:
    lost = [message_id for message_id, reply in answers.items() if reply.has_error()]
    answered = [message_id for message_id in answers if message_id not in lost]
    status = {"online": list(grid.get_node_ids()), "lost": lost, "answered": answered}
    connection.send_bytes(json.dumps(status).encode())
    for message_id in answered:
        connection.send_bytes(_unpacked(answers[message_id]))


def _packed(content: bytes) -> RecordDict:
    """Wrap the bytes as an array, which Flower sends in parts."""
    return RecordDict({_RECORD_KEY: ArrayRecord({"bytes": Array(np.frombuffer(content, np.uint8))})})


def _unpacked(message: Message) -> bytes:
    try:
        return bytes(message.content.array_records[_RECORD_KEY]["bytes"].numpy().tobytes())
    except (KeyError, ValueError, TypeError, EOFError):
        return b""
