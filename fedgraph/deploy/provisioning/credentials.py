"""A federation's own certificate authority, and the keys that sites sign with."""

import ipaddress
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
    load_ssh_private_key,
    load_ssh_public_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedgraph.errors import InputError
from fedgraph.privacy.secure_aggregation.primitives import fingerprint, identity_of

PrivateKey = ec.EllipticCurvePrivateKey
PublicKey = ec.EllipticCurvePublicKey

_MAKE_KEY = "`fedgraph federation init SITE_FOLDER --make-key`"


@dataclass(frozen=True)
class Authority:
    certificate: x509.Certificate
    key: PrivateKey

    @classmethod
    def new(cls, name: str, days: int) -> Self:
        key, subject = _new_key(), _authority_name(name)
        return cls(_unsigned(subject, key, subject, key, days).sign(key, hashes.SHA384()), key)

    @classmethod
    def read(cls, certificate_file: Path, key_file: Path) -> Self:
        certificate = read_certificates(certificate_file)[0]
        try:
            key = load_pem_private_key(key_file.read_bytes(), password=None)
        except (OSError, ValueError, TypeError):
            key = None
        if not isinstance(key, PrivateKey) or key.public_key() != certificate.public_key():
            raise InputError(
                f"{key_file} is not the key of {certificate_file.name}. Restore it from a backup, or move it "
                "away to get a new authority."
            )
        return cls(certificate, key)

    def write(self, certificate_file: Path, key_file: Path | None = None) -> None:
        certificate_file.write_bytes(self.certificate.public_bytes(Encoding.PEM))
        if key_file is not None:
            _write_secret(key_file, self.key, PrivateFormat.PKCS8)

    def issue(self, name: str, hosts: Sequence[str], days: int, folder: Path) -> None:
        """Write a server's `NAME.crt` and `NAME.key`."""
        key = _new_key()
        certificate = (
            _unsigned(_name(f"fedgraph {name}"), key, self.certificate.subject, self.key, days)
            .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(self.key, hashes.SHA384())
        )
        (folder / f"{name}.crt").write_bytes(certificate.public_bytes(Encoding.PEM))
        _write_secret(folder / f"{name}.key", key, PrivateFormat.PKCS8)


def issue_certificate(folder: Path, name: str, hosts: Sequence[str], days: int) -> Path:
    """Write `NAME.crt`, `NAME.key` and `NAME-ca.crt`, and return the last. Its key is not kept."""
    authority, authority_file = Authority.new(name, days), folder / f"{name}-ca.crt"
    authority.write(authority_file)
    authority.issue(name, hosts, days, folder)
    return authority_file


def is_own_authority(certificate: x509.Certificate) -> bool:
    """Whether `federation init` or `renew` made it."""
    return certificate.subject == _authority_name("proxy")


def is_from_own_authority(certificate: x509.Certificate) -> bool:
    return certificate.issuer == _authority_name("proxy")


def make_site_key(private: Path, public: Path) -> None:
    """A P-384 pair in OpenSSH's format, which is what Flower reads."""
    key = _new_key()
    _write_secret(private, key, PrivateFormat.OpenSSH)
    public.write_bytes(key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH) + b"\n")


def read_public_key(path: Path) -> PublicKey:
    try:
        key = load_ssh_public_key(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Ask that site for the .pub file that {_MAKE_KEY} "
            "writes, and put it there."
        ) from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, PublicKey):
        raise InputError(f"{path} is no ECDSA public key. Use the .pub file that {_MAKE_KEY} writes.")
    return key


def read_private_key(path: Path) -> PrivateKey:
    try:
        key = load_ssh_private_key(path.read_bytes(), password=None)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Make a key with {_MAKE_KEY}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, PrivateKey):
        raise InputError(
            f"{path} is no ECDSA key without a passphrase. Move it away, and make one with {_MAKE_KEY}."
        )
    return key


def key_fingerprint(private: Path) -> str:
    """What other sites know this key by. It raises unless the key is usable."""
    return fingerprint(identity_of(read_private_key(private)))


def read_certificates(path: Path, remedy: str = "") -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(path.read_bytes())
    except (OSError, ValueError):
        remedy = remedy or "Check the path. `openssl x509 -inform der` converts a binary one."
        raise InputError(f"{path} is missing or is no PEM certificate. {remedy}") from None


def _unsigned(
    subject: x509.Name, key: PrivateKey, issuer: x509.Name, issuer_key: PrivateKey, days: int
) -> x509.CertificateBuilder:
    now, is_authority = datetime.now(UTC), key is issuer_key
    issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key())
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(issuer_id, critical=False)
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(_key_usage(signs_certificates=is_authority), critical=True)
    )


def _authority_name(name: str) -> x509.Name:
    return _name(f"fedgraph {name} authority")


def _new_key() -> PrivateKey:
    return ec.generate_private_key(ec.SECP384R1())


def _write_secret(path: Path, key: PrivateKey, form: PrivateFormat) -> None:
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
