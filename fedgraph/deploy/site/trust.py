"""Takes over the authority of the coordinator's next certificate."""

from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from fedgraph.console import log
from fedgraph.deploy.provisioning.credentials import is_own_authority, read_certificates
from fedgraph.deploy.provisioning.folders import SiteFolder
from fedgraph.files import write_text


def add_authority(folder: SiteFolder, text: str) -> bool:
    """Add it to `ca.crt`, unless that file holds an authority that the site may have chosen itself."""
    present, offered = read_certificates(folder.authority), None
    with suppress(ValueError):
        offered = x509.load_pem_x509_certificates(text.encode())
    if offered is None:
        return False
    if not (new := [each for each in offered if each not in present]):
        return True
    names = ", ".join(each.subject.rfc4514_string() for each in new)
    if not all(map(is_own_authority, present)):
        log.warning(
            "The coordinator's next certificate is from %s. Ask it for that root, and add it to %s.",
            *(names, folder.authority),
        )
        return False
    write_text(folder.authority, "".join(each.public_bytes(Encoding.PEM).decode() for each in present + new))
    log.info("Added the authority of the coordinator's next certificate to %s: %s.", folder.authority, names)
    return True
