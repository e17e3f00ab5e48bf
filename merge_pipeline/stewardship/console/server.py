"""The console as a web application, and serving it."""

import socket
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from merge_pipeline.errors import ConflictError, ForbiddenError, MergeError, NotFoundError
from merge_pipeline.spec.environment import without_secrets
from merge_pipeline.spec.load import load_specs
from merge_pipeline.stewardship.console import api, entity_pages, pages, review_pages, teach
from merge_pipeline.stewardship.console.access import Access
from merge_pipeline.stewardship.console.asking import Asking, Console
from merge_pipeline.stewardship.console.desk import Desk
from merge_pipeline.stewardship.console.guard import Guard
from merge_pipeline.stewardship.console.rendering import render
from merge_pipeline.store.store import StoreLocation

_STATUSES = {ForbiddenError: 403, NotFoundError: 404, ConflictError: 409}


def build_console(specs: Path, store: StoreLocation, access: Access, dagster_url: str | None = None) -> Starlette:
    loaded, broken = load_specs(specs)
    app = Starlette(
        routes=[*api.ROUTES, *teach.ROUTES, *pages.ROUTES, *entity_pages.ROUTES, *review_pages.ROUTES],
        middleware=[Middleware(Guard, access=access)],
        exception_handlers=dict.fromkeys([MergeError, OSError, HTTPException], _as_message),
    )
    desks = {spec.name: Desk(spec, store) for spec in loaded}
    for spec in loaded:  # A reference leads to its entity, so the specs that these need are served too.
        for parent in (one for one in spec.ancestors if one.name not in desks):
            desks[parent.name] = Desk(parent, desks[spec.name].store.of_other(spec, parent).location)
    app.state.console = Console(desks, access, list(map(str, broken.values())), dagster_url)
    return app


def serve(app: Starlette, listener: socket.socket) -> None:
    """Without a log of requests, since a search names a person."""
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=2
    )
    uvicorn.Server(config).run([listener])


def _as_message(request: Request, error: Exception) -> Response:
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 400)
    status, message = (error.status_code, error.detail) if isinstance(error, HTTPException) else (status, str(error))
    message = without_secrets(message)
    if request.scope["path"].removeprefix(request.scope["root_path"]).startswith("/api"):
        return JSONResponse({"error": message}, status)
    return render(Asking(request, b""), "error.html", status, message=message)
