"""The door that Celery's messages come through."""

from sleepbounds.worker.threads import working

__all__ = ["working"]
