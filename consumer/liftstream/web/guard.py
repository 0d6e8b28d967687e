"""Who may ask what, and the headers that every answer carries."""

from base64 import b64decode
from hmac import compare_digest
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from liftstream.config.settings import Http
from liftstream.view.html import LIVE_POLICY

PUBLIC = {"/healthz", "/readyz", "/metrics"}  # they reveal no result
_HEADERS = {
    "content-security-policy": LIVE_POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, http: Http) -> None:
        self._app, self._http = app, http
        self._names = {"localhost", "127.0.0.1", "::1", http.host}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._refuse(scope["path"], Headers(scope=scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _refuse(self, path: str, headers: Headers) -> Response | None:
        # Any web page can point a name of its own at loopback, and then read what answers there.
        if self._http.is_loopback and _host(headers) not in self._names:
            return refusal(403, "This server answers only to the Host localhost or its address.")
        token = self._http.token
        if token is None or path in PUBLIC or compare_digest(_token(headers), token.encode()):
            return None
        return refusal(
            401,
            "This needs http.token, as `Authorization: Bearer TOKEN` or as a login's password.",
            {"www-authenticate": 'Basic realm="liftstream", charset="UTF-8"'},
        )


def _host(headers: Headers) -> str | None:
    try:
        return urlsplit(f"//{headers.get('host', '')}").hostname
    except ValueError:
        return None


def _token(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode("latin-1")
    try:
        return b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
