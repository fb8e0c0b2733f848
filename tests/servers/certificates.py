"""A throwaway certificate authority, and one certificate from it for the loopback address."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.servers.process import LOOPBACK, find_program


class Certificates(NamedTuple):
    ca_file: Path
    certificate_file: Path
    key_file: Path


def issue_certificates(folder: Path, key_usage: bool = True) -> Certificates:
    """Write PEM files to `folder`. The certificate serves for a server and for a client."""
    files = Certificates(folder / "ca.pem", folder / "certificate.pem", folder / "key.pem")
    ca_key_file = folder / "ca-key.pem"
    _issue(
        *("-subj", "/CN=scorewatch test CA", "-out", files.ca_file, "-keyout", ca_key_file),
        # From Python 3.13 the default TLS context refuses an authority that does not state its key usage.
        *(("-addext", "keyUsage=critical,keyCertSign") if key_usage else ()),
    )
    _issue(
        *("-subj", "/CN=localhost", "-out", files.certificate_file, "-keyout", files.key_file),
        *("-CA", files.ca_file, "-CAkey", ca_key_file),
        *("-addext", f"subjectAltName=IP:{LOOPBACK},DNS:localhost", "-addext", "basicConstraints=CA:FALSE"),
    )
    return files


def _issue(*options: str | Path) -> None:
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command = [find_program("openssl"), "req", "-x509", "-days", "2", *new_key, *options]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"openssl (3.0 or later is needed) could not issue a certificate:\n{result.stderr}")
