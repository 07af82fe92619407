"""A result for a physician: figures as inline SVG, in one HTML page or its PDF."""

from sleepbounds.report.document import (
    CONTENT_POLICY,
    Filing,
    PdfUnavailableError,
    Standing,
    report_html,
    report_pdf,
)

__all__ = ["CONTENT_POLICY", "Filing", "PdfUnavailableError", "Standing", "report_html", "report_pdf"]
