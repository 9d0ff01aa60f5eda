"""Checks that precede every request: credentials, rate limit, origin, body size and concurrency."""

import base64
from contextlib import AsyncExitStack, suppress
from urllib.parse import urlsplit

import limits
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chandlery.access.roles import Role, User
from chandlery.access.tokens import authenticate_session, authenticate_token
from chandlery.backend import Backend
from chandlery.web.concurrency import MAX_USER_READS, MAX_USER_WAITS, MAX_USER_WRITES, RequestQueue
from chandlery.web.responses import render_error
from chandlery.web.tap.protocol import is_job_wait, is_tap_request

MAX_UPLOAD_BYTES = 256 * 2**20
MAX_FORM_BYTES = 2**20
USER_RATE = limits.parse("6000 per minute")
ANONYMOUS_RATE = limits.parse("300 per minute")
"""Applies per client address to requests without a valid token."""

PUBLIC_PATHS = ("/health", "/login", "/tap/availability", "/tap/capabilities")
UPLOAD_PATHS = ("/api/uploads", "/upload")
_WRITE_PATH_PREFIXES = (*UPLOAD_PATHS, "/curate/")

_SECURITY_HEADERS = {
    # Plotly injects inline styles, and creates its image downloads from blob URLs.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "frame-ancestors 'none'; form-action 'self'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def get_cookie_name(request: Request) -> str:
    """Include the port: browsers share cookies between ports, and so between surveys on a host."""
    return f"chandlery{request.url.port or ''}"


def get_session_key(request: Request) -> str:
    return request.cookies.get(get_cookie_name(request), "")


class AccessMiddleware:
    """Applies the checks to every route, before any request body is read."""

    def __init__(self, app: ASGIApp, backend: Backend) -> None:
        self.app, self.backend = app, backend
        self.limiter = limits.strategies.FixedWindowRateLimiter(limits.storage.MemoryStorage())
        self.read_queue = RequestQueue(MAX_USER_READS)
        self.write_queue = RequestQueue(MAX_USER_WRITES)
        self.wait_queue = RequestQueue(MAX_USER_WAITS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        request, send = (
            Request(scope),
            _add_response_headers(send, scope["path"].startswith("/static/")),
        )
        async with AsyncExitStack() as exit_stack:
            is_query = is_tap_request(request) or scope["path"].startswith("/sql")
            if request.method == "GET" and not is_query:
                exit_stack.enter_context(request.app.state.stream_throttle.track_page())
            try:
                limit = await run_in_threadpool(self._authorize_request, request)
                if user := request.state.user:
                    slot = self._select_queue(request).reserve_slot(user.name)
                    if await exit_stack.enter_async_context(slot):
                        # Access may have been revoked while the request was queued.
                        await run_in_threadpool(self._authenticate_request, request)
                        _require_user(request)
            except Exception as error:
                await render_error(request, error)(scope, receive, send)
            else:
                await self.app(scope, _limit_body_size(receive, limit), send)

    def _select_queue(self, request: Request) -> RequestQueue:
        if is_job_wait(request):
            return self.wait_queue
        path = request.scope["path"]
        is_write = request.method == "POST" and path.startswith(_WRITE_PATH_PREFIXES)
        return self.write_queue if is_write else self.read_queue

    def _authenticate_request(self, request: Request) -> User | None:
        """Set and return ``request.state.user``, from the token or else the cookie."""
        user = None
        if request.scope["path"] not in PUBLIC_PATHS:
            if (token := _get_bearer_token(request)) is not None:
                user = authenticate_token(self.backend, token)
            elif credentials := _get_basic_credentials(request):
                name, _, token = credentials.partition(":")
                owner = authenticate_token(self.backend, token.strip())
                user = owner if owner and owner.name == name.strip().lower() else None
            elif session_key := get_session_key(request):
                user = authenticate_session(self.backend, session_key)
        request.state.user = user
        return user

    def _authorize_request(self, request: Request) -> int:
        """Authenticate and check ``request``, and return the maximum body size in bytes."""
        path = request.scope["path"]
        user = self._authenticate_request(request)
        self._check_rate_limit(user, request)
        if path not in PUBLIC_PATHS:
            _require_user(request)
        if _may_be_forged(request):
            raise HTTPException(403, "The request does not come from this site's own pages.")
        is_upload = path in UPLOAD_PATHS and request.method == "POST"
        if is_upload:
            require_role(request, Role.UPLOADER)
        limit = MAX_UPLOAD_BYTES if is_upload else MAX_FORM_BYTES
        _check_size(int(request.headers.get("Content-Length", 0)), limit)
        return limit

    def _check_rate_limit(self, user: User | None, request: Request) -> None:
        address = request.client.host if request.client else ""
        rate, key = (USER_RATE, user.name) if user else (ANONYMOUS_RATE, address)
        if not self.limiter.hit(rate, key):
            raise HTTPException(429, f"The limit is {rate} requests.", {"Retry-After": "60"})


def require_role(request: Request, role: Role) -> User:
    user: User = request.state.user
    if not user.has_role(role):
        raise HTTPException(403, f"This needs the role {role}, and yours is {user.role}.")
    return user


def _get_bearer_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _get_basic_credentials(request: Request) -> str:
    """Return "name:token", or "". Only TAP accepts them: a browser would never sign them out."""
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic" and is_tap_request(request):
        with suppress(ValueError):
            return base64.b64decode(encoded).decode()
    return ""


def _require_user(request: Request) -> None:
    if request.state.user:
        return
    if is_tap_request(request):
        challenge = {"WWW-Authenticate": 'Basic realm="Chandlery"'}
        raise HTTPException(401, "Sign in with your user name and token.", challenge)
    raise HTTPException(401, "This needs a valid token.", {"WWW-Authenticate": "Bearer"})


def _may_be_forged(request: Request) -> bool:
    """Whether another site's page can have sent ``request``, with credentials that browsers add."""
    if _get_bearer_token(request) is not None:
        return False
    is_other_site = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if request.scope["path"] == "/tap/sync" and is_other_site:  # Even its GET runs a query.
        return True
    if _get_basic_credentials(request) and "Origin" not in request.headers:  # not a browser's POST
        return False
    return request.method not in ("GET", "HEAD") and not _is_same_origin(request)


def _is_same_origin(request: Request) -> bool:
    """Detect cross-site forms: browsers send the cookie with them, but also the true Origin."""
    return urlsplit(request.headers.get("Origin", "")).netloc == request.headers.get("Host")


def _check_size(byte_count: int, limit: int) -> None:
    if byte_count > limit:
        raise HTTPException(413, f"The request is larger than the limit of {limit >> 20} MiB.")


def _limit_body_size(receive: Receive, limit: int) -> Receive:
    """Enforce ``limit`` bytes on a chunked body, which has no Content-Length."""
    byte_count = 0

    async def receive_with_limit() -> Message:
        nonlocal byte_count
        message = await receive()
        byte_count += len(message.get("body", b""))
        _check_size(byte_count, limit)
        return message

    return receive_with_limit


def _add_response_headers(send: Send, is_static: bool) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            cache_headers = {"Cache-Control": "private, no-cache"} if is_static else {}
            MutableHeaders(scope=message).update(_SECURITY_HEADERS | cache_headers)
        await send(message)

    return send_with_headers
