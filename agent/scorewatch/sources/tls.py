"""TLS for every outgoing connection, and advice on certificates that newer Pythons refuse."""

import ssl

from scorewatch.config.services import Tls
from scorewatch.errors import UserError

# OpenSSL's words for what only its strict mode minds.
_STRICT_FAULTS = (
    "does not include key usage extension",
    "Missing Authority Key Identifier",
    "Missing Subject Key Identifier",
    "not marked critical",
)


def tls_context(tls: Tls, where: str) -> ssl.SSLContext:
    """`where` names the config's section, for an error."""
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            # Without any password, OpenSSL would ask for one on the terminal.
            password = tls.key_password.read() if tls.key_password else ""
            context.load_cert_chain(tls.cert_file, tls.key_file, password)
    except OSError as error:
        raise UserError(f"Cannot load the certificate files of {where}: {error.strerror or error}.") from None
    if not tls.strict:
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def described(error: Exception) -> str:
    """The text of a failed connection's error, with the way out if strict checking is its cause."""
    text = str(error) or type(error).__name__
    if not any(fault in text for fault in _STRICT_FAULTS):
        return text
    return (
        f"{text}. From 3.13, Python refuses certificates that lack extensions of RFC 5280. Issue them anew, "
        "or set `strict: false` beside `ca_file`, which still checks the chain and the host name"
    )
