"""Our bytes as Flower's messages, which travel as a tree of parts."""

from typing import NamedTuple

import numpy as np
from flwr.app import Array, ArrayRecord, Message, RecordDict
from flwr.app.message import remove_content_from_message
from flwr.proto.message_pb2 import ObjectTree
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents

# Every release must use this key, so that parties of different versions can report the mismatch.
_RECORD_KEY = "letter"


class Parts(NamedTuple):
    """A message without its content, and the parts that hold the content, by id."""

    header: Message
    tree: ObjectTree
    contents: dict[str, bytes]


def records_of(content: bytes) -> RecordDict:
    return RecordDict({_RECORD_KEY: ArrayRecord({"bytes": Array(np.frombuffer(content, np.uint8))})})


def split(message: Message) -> Parts:
    with no_object_id_recompute():
        vars(message.metadata)["_message_id"] = message.object_id
        contents = {key: part.deflate() for key, part in get_all_nested_objects(message).items()}
        return Parts(remove_content_from_message(message), get_object_tree(message), contents)


def part_ids(tree: ObjectTree) -> list[str]:
    return list(dict.fromkeys(part.object_id for part in iterate_object_tree(tree)))


def joined(tree: ObjectTree, contents: dict[str, bytes]) -> bytes:
    """The bytes that were sent, or none if the message is not one of ours."""
    try:
        message = inflate_object_from_contents(tree.object_id, contents)
        return bytes(message.content.array_records[_RECORD_KEY]["bytes"].numpy().tobytes())
    except Exception:  # protobuf, json and numpy have errors of many types
        return b""
