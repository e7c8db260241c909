import subprocess

import pytest

from tests.support.programs import require


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """One file with a self-signed certificate for shop.example and its key."""
    folder = tmp_path_factory.mktemp("tls")
    options = ["-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=shop.example"]
    files = ["-keyout", "key", "-out", "cert"]
    subprocess.run([require("openssl"), "req", *options, *files], cwd=folder, check=True)
    both = folder / "both.pem"
    both.write_bytes((folder / "cert").read_bytes() + (folder / "key").read_bytes())
    return both
