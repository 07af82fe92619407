"""The HTTP door: a Flask application, and the two servers that run it."""

from sleepbounds.web.application import create_app

__all__ = ["create_app"]
