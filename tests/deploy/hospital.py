"""A certificate as a hospital's own authority issues it, through an intermediate."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from fedgraph.deploy.provisioning.credentials import Authority


def hospital_certificate(folder, host="127.0.0.1", days=90):
    """Write root.crt, intermediate.crt, server.crt, server.key and chain.crt. Return the options."""
    folder.mkdir()
    root, key, now = (
        Authority.new("hospital", 900),
        ec.generate_private_key(ec.SECP256R1()),
        datetime.now(UTC),
    )
    certificate = x509.CertificateBuilder(
        root.certificate.subject,
        x509.Name.from_rfc4514_string("CN=Issuing authority"),
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(1),
        now + timedelta(400),
    ).add_extension(x509.BasicConstraints(True, 0), critical=True)
    intermediate = Authority(certificate.sign(root.key, hashes.SHA256()), key)
    root.write(folder / "root.crt")
    intermediate.write(folder / "intermediate.crt")
    intermediate.issue("server", [host], days, folder)
    links = [(folder / f"{name}.crt").read_bytes() for name in ("server", "intermediate")]
    (folder / "chain.crt").write_bytes(b"".join(links))
    return {
        "--certificate": folder / "chain.crt",
        "--key": folder / "server.key",
        "--root": folder / "root.crt",
    }


def as_arguments(options):
    return [f"{flag}={value}" for flag, value in options.items()]
