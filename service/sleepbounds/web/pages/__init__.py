"""The pages for people: the calculator, and behind a token the worklist, studies, uploads and the audit.

They are rendered on the server, run no script and load nothing from another site.
"""

from sleepbounds.web.pages import audit, calculator, decisions, error_page, session, study, upload, worklist
from sleepbounds.web.pages.site import pages as routes

__all__ = [
    "audit",
    "calculator",
    "decisions",
    "error_page",
    "routes",
    "session",
    "study",
    "upload",
    "worklist",
]
