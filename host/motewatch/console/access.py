"""Who may use the console: whoever holds the site's token, and no other web page.

The token travels only in a header. There is no cookie, so a browser never sends it by itself.
"""

import hmac
import re
import secrets
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from motewatch.addresses import ip_address
from motewatch.errors import UserError
from motewatch.files import write_atomically
from motewatch.site import Site

TOKEN_FILE = "console.token"
BODY_LIMIT = 1 << 20

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def site_token(site: Site) -> str:
    path = site.folder / TOKEN_FILE
    if not path.exists():
        write_atomically(path, f"{secrets.token_urlsafe(24)}\n".encode(), 0o600)
    token = path.read_bytes().strip()
    if not re.fullmatch(rb"[\w-]{20,}", token):
        raise UserError(f"{path} must hold 20 or more letters and digits. Delete it to get a new token.")
    return token.decode()


class Gate:
    """ASGI middleware. Only the page's own files, which hold no data, pass without the token."""

    def __init__(self, app: ASGIApp, token: str, hosts: Iterable[str]) -> None:
        self.app, self.token = app, token.encode()
        self.hosts = {"localhost", *(host.lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self.app
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            status, reason = refusal
            app = JSONResponse(
                {"error": reason}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else {}
            )
        await app(scope, receive, send_guarded)

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "")
        if not self._is_ours(host):
            return (
                403,
                "The console does not go by that name. Add it to `hosts` under [console] in site.toml.",
            )
        if "origin" in headers and headers["origin"] not in (f"http://{host}", f"https://{host}"):
            return 403, "Other web pages may not use the console."
        if path == "/" or path.startswith("/static/"):
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode(), self.token):
            return (
                401,
                f"Send the header `Authorization: Bearer TOKEN`. The token is in the site's {TOKEN_FILE}.",
            )
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > BODY_LIMIT:
            return 413, f"A request must state its Content-Length, which is at most {BODY_LIMIT:,} bytes."
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this machine, but cannot pose as a bare address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        return name in self.hosts or ip_address(name) is not None
