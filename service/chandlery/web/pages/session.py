"""Signing in and out. The cookie stores the key of a server-side session, never the token."""

from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, Request
from fastapi.responses import RedirectResponse

from chandlery.access import tokens
from chandlery.plots.reports.templating import build_url
from chandlery.web.middleware import get_cookie_name, get_session_key
from chandlery.web.parameters import BackendDependency, TextField
from chandlery.web.return_url import sanitize_return_url

router = APIRouter()


@router.get("/login")
def sign_in(
    request: Request,
    backend: BackendDependency,
    token: str = "",
    return_url: Annotated[str, Query(alias="next")] = "/",
    refused: bool = False,
) -> RedirectResponse:
    token = token.strip()
    if not (session_key := tokens.start_session(backend, token)):
        is_refused = token or refused
        reason = (
            "That token is unknown, revoked or expired." if is_refused else "This needs a token."
        )
        raise HTTPException(401, reason)
    response = RedirectResponse(sanitize_return_url(return_url), 303)
    response.set_cookie(
        get_cookie_name(request),
        session_key,
        max_age=int(tokens.SESSION_LIFETIME.total_seconds()),
        httponly=True,
        secure=request.url.scheme == "https",
    )
    return response


@router.post("/login")
def submit_token(
    request: Request,
    backend: BackendDependency,
    token: TextField = "",
    return_url: Annotated[str, Form(alias="next")] = "/",
) -> RedirectResponse:
    try:
        return sign_in(request, backend, token, return_url)
    except HTTPException:
        if "text/html" not in request.headers.get("Accept", ""):
            raise
        return RedirectResponse(build_url("/login", next=return_url, refused="true"), 303)


@router.post("/logout")
def sign_out(request: Request, backend: BackendDependency) -> RedirectResponse:
    tokens.end_session(backend, get_session_key(request))
    response = RedirectResponse("/", 303)
    response.delete_cookie(get_cookie_name(request))
    return response
