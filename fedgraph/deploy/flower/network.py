"""The coordinator's end of the messages, which it puts into the SuperLink's state and takes out again."""

from dataclasses import dataclass

from flwr.app import Metadata
from flwr.app.message import make_message
from flwr.common.constant import HEARTBEAT_PATIENCE, NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, SUPERLINK_NODE_ID
from flwr.server.superlink.linkstate import InMemoryLinkState
from flwr.supercore.constant import NOOP_FEDERATION_ID, NodeStatus, TaskType
from flwr.supercore.date import now
from flwr.supercore.object_store import NoObjectInStoreError
from flwr.supercore.primitives.asymmetric import public_key_to_bytes

from fedgraph.deploy.flower import release_app
from fedgraph.deploy.flower.messages import joined, part_ids, records_of, split
from fedgraph.deploy.provisioning.credentials import PublicKey

# Flower drops a reply that is later than this. It is long, so that only our own deadline applies.
_TTL_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class _Sent:
    """A message that awaits its answer. `session` is when its site connected."""

    site: str
    session: str


class FleetNetwork:
    """A `Network` over the SuperLink. No call waits for a site, so a slow one holds up nobody.

    Attributes:
        last_heard: By site, the Unix time of its last heartbeat.
    """

    def __init__(self, state: InMemoryLinkState) -> None:
        self.last_heard: dict[str, float] = {}
        self._state, self._store = state, state.object_store
        self._nodes: dict[str, int] = {}
        self._sent: dict[str, _Sent] = {}
        self._run = _start_run(state)

    def register(self, site: str, key: PublicKey) -> None:
        self._nodes[site] = self._state.create_node(
            NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, public_key_to_bytes(key), 0
        )

    def send(self, site: str, message: bytes) -> str:
        metadata = Metadata(
            self._run,
            "",
            SUPERLINK_NODE_ID,
            self._nodes[site],
            "",
            "",
            now().timestamp(),
            _TTL_SECONDS,
            "query",
        )
        header, tree, contents = split(make_message(metadata, records_of(message)))
        # The parts come first, since a site that asks for a missing one waits a second.
        for part in self._store.preregister(self._run, tree):
            self._store.put(part, contents[part])
        self._sent[tree.object_id] = _Sent(site, self._sessions().get(site, ""))
        self._state.store_message_ins(header)
        return str(tree.object_id)

    def poll(self) -> tuple[set[str], dict[str, bytes | None]]:
        sessions = self._sessions()
        with self._state.lock:
            # Flower's own call would drop a whole answer whose site has left since.
            replies = dict(self._state.message_ins_id_to_message_res_id)
            known = set(self._state.message_ins_store)
        answers: dict[str, bytes | None] = {}
        for message_id, sent in list(self._sent.items()):
            content = self._content(replies[message_id]) if message_id in replies else None
            can_come = message_id in known and sessions.get(sent.site) == sent.session
            if content is None and can_come and not self._has_expired(replies.get(message_id)):
                continue
            answers[message_id] = content
            del self._sent[message_id]
            self._state.delete_messages({message_id})
            for root in filter(None, (message_id, replies.get(message_id))):
                self._store.delete(root)
        return set(sessions), answers

    def _sessions(self) -> dict[str, str]:
        """When each site that is online connected."""
        nodes = {node.node_id: node for node in self._state.get_node_info(statuses=[NodeStatus.ONLINE])}
        online = {site: nodes[node] for site, node in self._nodes.items() if node in nodes}
        for site, node in online.items():
            self.last_heard[site] = node.online_until - HEARTBEAT_PATIENCE * node.heartbeat_interval
        return {site: node.last_activated_at for site, node in online.items()}

    def _content(self, reply_id: str) -> bytes | None:
        """None until every part has arrived."""
        try:
            tree = self._store.get_object_tree(reply_id)
        except NoObjectInStoreError:
            return None
        contents = {part: self._state.get_object(self._run, part) for part in part_ids(tree)}
        return joined(tree, contents) if all(contents.values()) else None

    def _has_expired(self, reply_id: str | None) -> bool:
        return reply_id is not None and reply_id not in self._store


def _start_run(state: InMemoryLinkState) -> int:
    """Flower carries messages only for a run that is under way."""
    app = (release_app.NAME, release_app.VERSION, state.store_fab(release_app.bundle()))
    run = int(state.create_run(*app, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP))
    (task,) = state.task_store
    state.claim_task(task)
    state.activate_task(task)
    # Without its token the run needs no heartbeat, so a long pause of this process does not end it.
    state.task_token_store.clear()
    return run
