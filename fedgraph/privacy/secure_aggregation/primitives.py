"""The libraries' signatures, key agreement, encryption and secret sharing, on values that JSON can hold."""

import base64
import hashlib
import json
import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
from Crypto.Protocol.SecretSharing import Shamir
from cryptography.exceptions import InvalidSignature, InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_ssh_public_key

SigningKey = ec.EllipticCurvePrivateKey

# Keeps these signatures apart from others that are made with a site's key.
_DOMAIN = "fedgraph secure aggregation 1"
# PyCryptodome shares secrets of this size.
_SECRET_BYTES = 16
_NONCE_BYTES = 12


def hash_of(*values: Any) -> str:
    return hashlib.sha256(_encoded(values)).hexdigest()


def identity_of(key: SigningKey) -> str:
    """The public key, as in a site's `.pub` file."""
    return key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def fingerprint(identity: str) -> str:
    """As `ssh-keygen -l` prints it."""
    digest = hashlib.sha256(base64.b64decode(identity.split()[1])).digest()
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"


def sign(key: SigningKey, *statement: Any) -> str:
    return signature_of(key, _encoded(statement))


def is_signed(identity: str, signature: str, *statement: Any) -> bool:
    try:
        key = load_ssh_public_key(identity.encode())
        if not isinstance(key, ec.EllipticCurvePublicKey):
            return False
        return is_signed_by(key, signature, _encoded(statement))
    except (UnsupportedAlgorithm, AttributeError, TypeError, ValueError):
        return False


def signature_of(key: SigningKey, content: bytes) -> str:
    """`content` must name its purpose, since a site signs for several with one key."""
    return key.sign(content, ec.ECDSA(hashes.SHA384())).hex()


def is_signed_by(key: ec.EllipticCurvePublicKey, signature: str, content: bytes) -> bool:
    try:
        key.verify(bytes.fromhex(signature), content, ec.ECDSA(hashes.SHA384()))
    except InvalidSignature:
        return False
    return True


def new_secret() -> str:
    return secrets.token_hex(_SECRET_BYTES)


def public_key(secret: str) -> str:
    """The public half of the X25519 key that is derived from `secret`."""
    return _private_key(secret).public_key().public_bytes_raw().hex()


def agree(secret: str, public: str) -> str:
    """What the owner of `public` gets too, from their secret and the public key of this one."""
    return _private_key(secret).exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(public))).hex()


def mask_stream(secret: str, length: int) -> np.ndarray:
    """Pseudorandom int64. A secret is used for one vector, so the nonce can be fixed."""
    cipher = Cipher(ChaCha20(_derive(secret, "mask"), bytes(16)), mode=None)
    return np.frombuffer(cipher.encryptor().update(bytes(8 * length)), dtype="<i8")


def seal(secret: str, content: Any, *about: Any) -> str:
    """Encrypt `content`, so that it opens only with the same `secret` and `about`."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    cipher = ChaCha20Poly1305(_derive(secret, "seal"))
    return (nonce + cipher.encrypt(nonce, json.dumps(content).encode(), _encoded(about))).hex()


def unseal(secret: str, sealed: str, *about: Any) -> Any:
    """The content, or None if it was changed or sealed for something else."""
    cipher = ChaCha20Poly1305(_derive(secret, "seal"))
    try:
        content = bytes.fromhex(sealed)
        return json.loads(cipher.decrypt(content[:_NONCE_BYTES], content[_NONCE_BYTES:], _encoded(about)))
    except (InvalidTag, ValueError):
        return None


def split(secret: str, threshold: int, count: int) -> list[str]:
    """`count` shares, any `threshold` of which give the secret."""
    return [share.hex() for _, share in Shamir.split(threshold, count, bytes.fromhex(secret), ssss=False)]


def combine(shares: Mapping[int, str]) -> str:
    """The secret, from shares by their position in the result of `split`."""
    points = [(position + 1, bytes.fromhex(share)) for position, share in shares.items()]
    return Shamir.combine(points, ssss=False).hex()


def _private_key(secret: str) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(_derive(secret, "key agreement"))


def _derive(secret: str, purpose: str) -> bytes:
    return HKDF(hashes.SHA256(), 32, salt=None, info=_encoded([purpose])).derive(bytes.fromhex(secret))


def _encoded(values: Any) -> bytes:
    return json.dumps([_DOMAIN, values], sort_keys=True).encode()
