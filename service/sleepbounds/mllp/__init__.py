"""The door for HL7 v2: a listener that acknowledges each message once it is stored."""

from sleepbounds.mllp.admission import Admission, MllpSettings
from sleepbounds.mllp.server import listening

__all__ = ["Admission", "MllpSettings", "listening"]
