"""Probes for a load balancer or an orchestrator."""

from flask import Blueprint

from sleepbounds.app import readiness
from sleepbounds.web.context import current_service
from sleepbounds.web.gate import open_to_all

routes = Blueprint("health", __name__)


@routes.get("/healthz")
@open_to_all
def alive() -> dict[str, str]:
    return {"status": "ok"}


@routes.get("/readyz")
@open_to_all
def ready() -> tuple[dict[str, str], int]:
    is_ready, parts = readiness(current_service())
    return {"status": "ok" if is_ready else "not ready", **parts}, 200 if is_ready else 503
