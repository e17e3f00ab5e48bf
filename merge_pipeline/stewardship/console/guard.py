"""Which requests the console answers at all. access.py says what their users may do.

Any page that the steward has open can make the browser send requests here, and can point a host name of its own at
127.0.0.1. So on loopback only our own names are answered, and everywhere only our own pages' requests.
"""

import base64
import binascii
import contextlib
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from merge_pipeline.stewardship.console.access import Access

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str | None) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app = app
        self.access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope["method"], Headers(scope=scope)) if scope["type"] == "http" else None
        # Routes are found with the base path or without, so a proxy may take it off or leave it.
        base = self.access.base_path
        scope = {**scope, "root_path": base, "path": "/" if scope["path"] == base else scope["path"]}
        await (refusal or self.app)(scope, receive, with_headers)

    def _refusal(self, method: str, headers: Headers) -> Response | None:
        host = headers.get("host", "")
        secret = self.access.secret
        if not secret and not is_loopback(_host_name(host)):
            return _refuse(403, "the console answers only at 127.0.0.1 and localhost.")
        if secret:  # Only someone who has it is answered, so this is the proxy's word.
            host = headers.get("x-forwarded-host", host)
        is_a_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        is_from_elsewhere = headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not is_a_link
        if is_from_elsewhere or headers.get("origin", f"://{host}").partition("://")[2] != host:
            return _refuse(403, "the console does not answer another site's requests.")
        if secret and not hmac.compare_digest(_secret_in(headers), secret.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="merge-pipeline", charset="UTF-8"'}
            return _refuse(401, "give the console's secret, as the password or as a bearer token.", challenge)
        if not self.access.user(headers):
            return _refuse(403, f"the sign-in proxy must name one user, in the header {self.access.user_header}.")
        if method == "POST" and headers.get("content-type", "").partition(";")[0].strip() != "application/json":
            return _refuse(415, "send JSON, with the Content-Type application/json.")
        return None


def _host_name(host: str) -> str | None:
    with contextlib.suppress(ValueError):
        return urlsplit(f"//{host}").hostname if "@" not in host else None
    return None


def _secret_in(headers: Headers) -> bytes:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return given.encode("latin-1")
    with contextlib.suppress(binascii.Error, ValueError):
        return base64.b64decode(given).partition(b":")[2]
    return b""


def _refuse(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)
