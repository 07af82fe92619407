"""The pages for people: the calculator, and behind a token a file's report, stored analyses and the cohort.

They are rendered on the server, run no script and load nothing from another site.
"""

from sleepbounds.web.pages import calculator, cohort, error_page, session, study, upload, worklist
from sleepbounds.web.pages.site import pages as routes

__all__ = ["calculator", "cohort", "error_page", "routes", "session", "study", "upload", "worklist"]
