"""The rating server. It knows a rater by the token in the path, and keeps no other state."""

import ipaddress
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from pydantic import ValidationError

from foveal.errors import FovealError
from foveal.rating.database import Database, StorageError
from foveal.rating.page import (
    MODULES,
    WEB,
    changes,
    current_texts,
    render_invalid_link,
    render_page,
    reply_to,
    session,
)
from foveal.rating.pictures import media_type
from foveal.rating.records import Answer, Refusal

MAX_BODY = 250_000
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_POLICY = "default-src 'none'; img-src 'self' data:; connect-src 'self'; base-uri 'none'"


def make_app(database: Database) -> FastAPI:
    app, texts = FastAPI(openapi_url=None, redirect_slashes=False), current_texts(database)
    scripts = {f"{name}.js": (WEB / f"{name}.js").read_bytes() for name in MODULES}

    def rater(token: str) -> int:
        if (found := database.rater_with(token)) is None:
            raise Refusal(403, "The link is not valid.")
        return found.id

    @app.exception_handler(Refusal)
    def refused(_: Request, refusal: Refusal) -> Response:
        return JSONResponse({"refused": str(refusal)}, refusal.status, _HEADERS)

    @app.exception_handler(StorageError)
    def unwritable(_: Request, error: Exception) -> Response:  # the page tries again
        return JSONResponse({"error": f"The answer could not be stored: {error}."}, 503, _HEADERS)

    @app.get("/")
    @app.get("/r/{token}")
    def page(token: str = "") -> Response:
        if (own := database.rater_with(token)) is None:
            return HTMLResponse(render_invalid_link(texts), 403, _HEADERS)
        nonce = secrets.token_hex(16)
        policy = f"{_POLICY}; script-src 'self' 'nonce-{nonce}'"
        # Relative addresses, so that a proxy may put the study under a path of its own.
        modules = {name: f"../scripts/{name}.js" for name in MODULES}
        data = session(database, own, texts)
        html = render_page(data, modules=modules, policy=policy, nonce=nonce)
        return HTMLResponse(html, headers=_HEADERS)

    @app.get("/r/{token}/")
    def page_with_a_slash(token: str) -> Response:
        return RedirectResponse(f"../{quote(token, safe='')}", headers=_HEADERS)

    @app.get("/r/{token}/changes")
    def news(token: str, since: Annotated[int, Query(ge=0, lt=2**63)]) -> Response:
        return JSONResponse(changes(database, rater(token), since, texts), headers=_HEADERS)

    @app.get("/scripts/{name}")
    def script(name: str) -> Response:
        if name not in scripts:
            raise Refusal(404, "There is no such file.")
        return Response(scripts[name], headers=_HEADERS, media_type="text/javascript")

    @app.get("/r/{token}/images/{item}/{panel}")
    def image(token: str, item: str, panel: int, detail: bool = False) -> Response:
        path = database.image(rater(token), item, panel, detail=detail)
        if path is None or not path.is_file():
            raise Refusal(404, "There is no such image.")
        return Response(path.read_bytes(), headers=_HEADERS, media_type=media_type(path))

    def take(token: str, body: bytes) -> Response:
        sender = rater(token)
        try:
            reply = reply_to(database, sender, _parsed(body, database.phase.answer_type))
        except Refusal as refusal:
            sent = body[:MAX_BODY].decode(errors="replace")
            database.log("unreadable answer", {"why": str(refusal), "sent": sent}, rater=sender)
            raise
        return JSONResponse(reply, 200 if reply["saved"] else 409, _HEADERS)

    @app.post("/r/{token}/answers")
    async def answer(token: str, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_BODY:
                break
        return await run_in_threadpool(take, token, body)

    return app


def _parsed(body: bytes, kind: type[Answer]) -> Answer:
    if len(body) > MAX_BODY:
        raise Refusal(413, f"An answer may have {MAX_BODY:,} bytes.")
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal(422, f"{'.'.join(map(str, first['loc'][:1]))}: {first['msg']}.") from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def serve(
    database: Database,
    host: str,
    port: int,
    *,
    tls: tuple[Path, Path] | None,
    ready: Callable[[int], None],
) -> None:
    """Serve until interrupted. `tls` is a certificate and its key; `ready` is told the port."""
    certificate, key = tls or (None, None)
    config = uvicorn.Config(
        make_app(database),
        ssl_certfile=certificate,
        ssl_keyfile=key,
        access_log=False,  # it would hold the tokens
        log_level="warning",
        server_header=False,
    )
    try:
        config.load()
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        raise FovealError(
            f"Cannot serve on {host}:{port} ({error}). Check the port, and any certificate and key."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms
    ready(listener.getsockname()[1])
    uvicorn.Server(config).run(sockets=[listener])
