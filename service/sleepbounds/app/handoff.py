"""Where the door and the worker share a process, this spares the worker reading a submission again.

It is only a cache: the Study is what the stored bytes read to under the job's own basis.
"""

import threading

from sleepbounds.study import Study

CAPACITY = 256


class Handoff:
    def __init__(self) -> None:
        self._studies: dict[str, Study] = {}
        self._lock = threading.Lock()

    def put(self, job_id: str, study: Study) -> None:
        with self._lock:
            self._studies[job_id] = study
            if len(self._studies) > CAPACITY:
                del self._studies[next(iter(self._studies))]

    def take(self, job_id: str) -> Study | None:
        with self._lock:
            return self._studies.pop(job_id, None)
