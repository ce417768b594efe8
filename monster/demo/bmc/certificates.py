"""A certificate authority for simulated BMCs."""

import functools
import ssl
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from uuid import uuid4

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


@functools.cache
def _key(role: str) -> rsa.RSAPrivateKey:
    # Making a key is slow, so all BMCs share one, and all authorities another.
    return rsa.generate_private_key(65537, 2048)


class Authority:
    """Signs certificates that verify against `ca_file`, which it writes to `folder`."""

    def __init__(self, folder: Path) -> None:
        self.ca_file = folder / "ca.pem"
        self._name = _name(f"Simulated CA {uuid4().hex}")
        self._bmc_key = _key("bmc").private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        is_ca = x509.BasicConstraints(ca=True, path_length=0)
        self.ca_file.write_bytes(self._sign(self._name, _key("ca"), signs_certificates, is_ca))

    def certify(self, context: ssl.SSLContext, hosts: Iterable[str]) -> None:
        """Has a server's context show a new certificate for these IP addresses."""
        addresses = x509.SubjectAlternativeName([x509.IPAddress(ip_address(host)) for host in hosts])
        chain = self.ca_file.with_name(f"{uuid4().hex}.pem")
        chain.write_bytes(self._bmc_key + self._sign(_name("Simulated BMC"), _key("bmc"), addresses))
        context.load_cert_chain(chain)
        chain.unlink()

    def _sign(self, subject: x509.Name, key: rsa.RSAPrivateKey, *extensions: x509.ExtensionType) -> bytes:
        now, public = datetime.now(UTC), key.public_key()
        builder = x509.CertificateBuilder(
            self._name, subject, public, x509.random_serial_number(), now - timedelta(1), now + timedelta(365)
        )
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(_key("ca").public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(_key("ca"), hashes.SHA256()).public_bytes(Encoding.PEM)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
