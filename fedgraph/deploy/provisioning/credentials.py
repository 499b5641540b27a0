"""Certificates for a trial, and the keys that sites sign their requests with."""

import ipaddress
import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_ssh_private_key,
    load_ssh_public_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedgraph.errors import InputError
from fedgraph.privacy.secure_aggregation.primitives import fingerprint, identity_of

_MAKE_KEY = "`fedgraph federation init SITE_FOLDER --make-key`"


def issue_certificate(folder: Path, name: str, hosts: Sequence[str], days: int) -> Path:
    """Write `NAME.crt`, `NAME.key` and `NAME-ca.crt`, and return the last.

    The authority's own key is never stored, so nobody can issue a second certificate under it.
    """
    authority_key, key = _new_key(), _new_key()
    authority_name = _name(f"fedgraph {name} authority")
    now = datetime.now(UTC)

    def certificate(subject: x509.Name, holder: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(authority_name)
            .public_key(holder.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=days))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(holder.public_key()), critical=False)
            .add_extension(issuer, critical=False)
            .add_extension(x509.BasicConstraints(holder is authority_key, None), critical=True)
            .add_extension(_key_usage(signs_certificates=holder is authority_key), critical=True)
        )

    server = (
        certificate(_name(f"fedgraph {name}"), key)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    )
    authority_file = folder / f"{name}-ca.crt"
    unsigned = {authority_file: certificate(authority_name, authority_key), folder / f"{name}.crt": server}
    for path, builder in unsigned.items():
        path.write_bytes(builder.sign(authority_key, hashes.SHA384()).public_bytes(Encoding.PEM))
    _write_secret(folder / f"{name}.key", key, PrivateFormat.PKCS8)
    return authority_file


def make_site_key(private: Path, public: Path) -> None:
    """A P-384 pair in OpenSSH's format, which is what Flower reads."""
    key = _new_key()
    _write_secret(private, key, PrivateFormat.OpenSSH)
    public.write_bytes(key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH) + b"\n")


def read_public_key(path: Path) -> bytes:
    """The key's point, whatever comment its file has."""
    try:
        key = load_ssh_public_key(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Ask that site for the .pub file that {_MAKE_KEY} "
            "writes, and put it there."
        ) from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise InputError(f"{path} is no ECDSA public key. Use the .pub file that {_MAKE_KEY} writes.")
    return key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


def read_private_key(path: Path) -> ec.EllipticCurvePrivateKey:
    try:
        key = load_ssh_private_key(path.read_bytes(), password=None)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Make a key with {_MAKE_KEY}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise InputError(
            f"{path} is no ECDSA key without a passphrase. Move it away, and make one with {_MAKE_KEY}."
        )
    return key


def key_fingerprint(private: Path) -> str:
    """What other sites know this key by. It raises unless the key is usable."""
    return fingerprint(identity_of(read_private_key(private)))


def check_authority(path: Path) -> None:
    try:
        x509.load_pem_x509_certificates(path.read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{path} is missing or is no PEM certificate. Ask the coordinator for it.") from None


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP384R1())


def _write_secret(path: Path, key: ec.EllipticCurvePrivateKey, form: PrivateFormat) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(key.private_bytes(Encoding.PEM, form, NoEncryption()))


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _key_usage(signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        crl_sign=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
