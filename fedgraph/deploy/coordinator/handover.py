"""Hands the sites the authority of the coordinator's next certificate, over the one that they still trust."""

from fedgraph.console import log
from fedgraph.deploy.coordinator.dispatcher import Network
from fedgraph.deploy.protocol import decode_message, encode_message
from fedgraph.deploy.provisioning.certificates import ProxyCertificate
from fedgraph.errors import InputError


class AuthorityHandover:
    """A `Network` that adds those messages to another's, and changes the certificate once all have it."""

    def __init__(self, network: Network, certificate: ProxyCertificate) -> None:
        self._network, self._certificate = network, certificate
        #: By message id, the site and the authority that it was sent.
        self._awaited: dict[str, tuple[str, str]] = {}
        self._asked: set[tuple[str, str]] = set()

    def send(self, site: str, message: bytes) -> str:
        return self._network.send(site, message)

    def poll(self) -> tuple[set[str], dict[str, bytes | None]]:
        online, answers = self._network.poll()
        arrived = {self._awaited.pop(key): answers.pop(key) for key in self._awaited.keys() & answers.keys()}
        try:
            self._hand_over(online, arrived)
        except (FileNotFoundError, InputError):  # no certificate waits, or a file is just being replaced
            self._asked.clear()
        return online, answers

    def _hand_over(self, online: set[str], arrived: dict[tuple[str, str], bytes | None]) -> None:
        certificate = self._certificate
        authority = certificate.next_authority.read_text(encoding="latin-1")
        for (site, sent), content in arrived.items():
            if content is None:
                self._asked.discard((site, sent))
            elif sent == authority and (decode_message(content) or {}).get("trusted") is True:
                certificate.note_delivery(site)
                log.info("'%s' has the authority of the next certificate.", site)
            else:
                log.warning("'%s' needs %s added to its ca.crt by hand.", site, certificate.next_authority)
        if certificate.is_delivered():
            certificate.switch()
            return
        for site in online.intersection(certificate.lacking()):
            if (site, authority) not in self._asked:
                self._asked.add((site, authority))
                message = encode_message({"kind": "trust", "authority": authority})
                self._awaited[self._network.send(site, message)] = site, authority
