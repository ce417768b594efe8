"""Makes the TLS contexts, which are slow to make and so are shared by all BMCs."""

import ssl
import warnings
from pathlib import Path

from monster.errors import SettingsError

# ssl.OP_LEGACY_SERVER_CONNECT, which Python 3.11 lacks.
_LEGACY_SERVER_CONNECT = 0x4


def tls_context(*, verify: bool, ca_file: Path | None, old_tls: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if old_tls:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            context.minimum_version = ssl.TLSVersion.TLSv1
        context.set_ciphers("DEFAULT:!aNULL:!eNULL:@SECLEVEL=0")
        context.options |= _LEGACY_SERVER_CONNECT
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif ca_file is None:
        context.load_default_certs()
    else:
        # A site's issuing CA is enough, without the root above it.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        try:
            context.load_verify_locations(ca_file)
        except ssl.SSLError:
            raise SettingsError(f"the BMCs' ca_file {ca_file} holds no certificate in PEM form") from None
        except OSError as error:
            raise SettingsError(f"cannot read the BMCs' ca_file {ca_file}: {error.strerror}") from None
    return context
