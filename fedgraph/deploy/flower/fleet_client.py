"""A site's connection to the SuperLink. It opens no port, and never asks for the coordinator's app."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import httpx
from flwr.app import Message
from flwr.common.constant import HEARTBEAT_MIN_INTERVAL
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto import fleet_pb2 as fleet
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.message_pb2 import ConfirmMessageReceivedRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.inflatable import inflatable_protobuf_utils as transfers
from flwr.supercore.inflatable.inflatable_utils import (
    ObjectPullError,
    ObjectPushError,
    pull_objects,
    push_object_contents_from_iterable,
)
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.retry import RetryInvoker, exponential
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from fedgraph.deploy.flower.messages import joined, part_ids, records_of, split
from fedgraph.deploy.provisioning.credentials import read_private_key
from fedgraph.deploy.provisioning.folders import SiteFolder, is_loopback, split_address
from fedgraph.periodic import repeating

#: What a broken line or a restarted coordinator raises. ValueError is Flower's for an unreadable answer.
LINE_ERRORS = (httpx.HTTPError, ObjectPullError, ObjectPushError, ValueError)

_TIMEOUT_SECONDS = 60
_HEARTBEAT_SECONDS = 3
_TRIES_PER_PART = 3


class FleetClient(FleetHttpClient):
    """
    Attributes:
        certificate_expiry: The Unix time at which the coordinator's certificate ends, once it has been seen.
    """

    def __init__(self, folder: SiteFolder) -> None:
        address, key = folder.settings.address, read_private_key(folder.private_key)
        self.certificate_expiry: float | None = None
        self._authority, self._public_key = folder.authority, public_key_to_bytes(key.public_key())
        self._node: Any = None
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.load_authority()
        signing = NodeAuthHttpInterceptor(key, key.public_key())
        super().__init__(f"https://{address}", interceptors=[signing], verify=self._tls)
        # Flower's own client follows redirects, which would let a coordinator aim it at the site's network.
        self._client = httpx.Client(
            verify=self._tls,
            timeout=_TIMEOUT_SECONDS,
            trust_env=not is_loopback(split_address(address, folder.settings_file)[0]),
            event_hooks={"response": [self._note_certificate]},
        )

    def load_authority(self) -> None:
        """Add those in `ca.crt`. While that file is being replaced, the ones read earlier stay in use."""
        with suppress(OSError):
            self._tls.load_verify_locations(self._authority)

    @contextmanager
    def session(self, on_heartbeat: Callable[[], None]) -> Iterator[None]:
        """Count as online at the coordinator, which asks again for what an earlier session left open."""
        self._deactivate()
        request = fleet.ActivateNodeRequest(
            public_key=self._public_key, heartbeat_interval=HEARTBEAT_MIN_INTERVAL
        )
        self._node = Node(node_id=self.ActivateNode(request).node_id)
        heartbeat = SendNodeHeartbeatRequest(node=self._node, heartbeat_interval=HEARTBEAT_MIN_INTERVAL)

        def send_heartbeat() -> None:
            with suppress(*LINE_ERRORS):
                self.SendNodeHeartbeat(heartbeat)
                on_heartbeat()

        try:
            with repeating(send_heartbeat, _HEARTBEAT_SECONDS, "heartbeat"):
                yield
        finally:
            self._deactivate()

    def receive(self) -> tuple[Message, bytes] | None:
        """The next message's header and content, if there is one."""
        pulled = self.PullMessages(fleet.PullMessagesRequest(node=self._node))
        if not pulled.messages_list:
            return None
        header, tree = message_from_proto(pulled.messages_list[0]), pulled.message_object_trees[0]
        run = header.metadata.run_id
        pull = transfers.make_pull_object_fn_protobuf(_retried(self.PullObject), self._node, run)
        contents = pull_objects(part_ids(tree), pull)
        self.ConfirmMessageReceived(
            ConfirmMessageReceivedRequest(node=self._node, run_id=run, message_object_id=tree.object_id)
        )
        return header, joined(tree, contents)

    def reply(self, to: Message, content: bytes) -> None:
        header, tree, contents = split(Message(records_of(content), reply_to=to))
        pushed = self.PushMessages(
            fleet.PushMessagesRequest(
                node=self._node, messages_list=[message_to_proto(header)], message_object_trees=[tree]
            )
        )
        push = transfers.make_push_object_fn_protobuf(
            _retried(self.PushObject), self._node, to.metadata.run_id, pushed.session_id
        )
        wanted = set(pushed.objects_to_push)
        push_object_contents_from_iterable([each for each in contents.items() if each[0] in wanted], push)

    def _deactivate(self) -> None:
        if self._node is not None:
            with suppress(*LINE_ERRORS):
                self.DeactivateNode(fleet.DeactivateNodeRequest(node_id=self._node.node_id))

    def _note_certificate(self, response: httpx.Response) -> None:
        peer = response.extensions["network_stream"].get_extra_info("ssl_object").getpeercert()
        self.certificate_expiry = ssl.cert_time_to_seconds(peer["notAfter"])


def _retried(call: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One lost part should not cost a whole transfer."""
    return partial(RetryInvoker(exponential, httpx.TransportError, _TRIES_PER_PART, None).invoke, call)
