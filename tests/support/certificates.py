"""A throwaway certificate authority, with a server's and a client's certificate."""

import datetime
import ipaddress
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

SERVER_NAME = "shop.test"


class Certificates(NamedTuple):
    ca: Path
    server: tuple[Path, Path]  # Certificate and key, for SERVER_NAME and 127.0.0.1.
    client: tuple[Path, Path]


def make_certificates(folder):
    ca_key = ec.generate_private_key(ec.SECP256R1())

    def issue(name, key, extension):
        def named(text):
            return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            named("ca"),
            named(name),
            key.public_key(),
            x509.random_serial_number(),
            now - day,
            now + day,
        )
        certificate = builder.add_extension(extension, critical=False).sign(ca_key, hashes.SHA256())
        pem, paths = serialization.Encoding.PEM, (folder / f"{name}.pem", folder / f"{name}.key")
        paths[0].write_bytes(certificate.public_bytes(pem))
        plain = (serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        paths[1].write_bytes(key.private_bytes(pem, *plain))
        return paths

    loopback = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    names = x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME), loopback])
    return Certificates(
        issue("ca", ca_key, x509.BasicConstraints(ca=True, path_length=0))[0],
        issue("server", ec.generate_private_key(ec.SECP256R1()), names),
        issue("client", ec.generate_private_key(ec.SECP256R1()), names),
    )
