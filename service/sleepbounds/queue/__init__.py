"""The Celery broker. Its messages carry job ids only, and losing one loses nothing."""

from sleepbounds.queue.broker import RUN_JOB, Queue

__all__ = ["RUN_JOB", "Queue"]
