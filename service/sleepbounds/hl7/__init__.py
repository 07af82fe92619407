"""HL7 v2: a sleep system's ORU^R01 as a draft of a study, a result as an ORU^R01, and acknowledgements."""

from sleepbounds.hl7.result import Header, Status, UnknownPatientError, result_message
from sleepbounds.hl7.site import Site, parse_site

__all__ = ["Header", "Site", "Status", "UnknownPatientError", "parse_site", "result_message"]
