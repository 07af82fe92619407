"""Keeping credentials out of text that is stored."""

import re

_SECRET = re.compile(
    r"""(?<=[?&]) (?P<name> (?i: [\w.-]{0,32} (?:token|secret|password|authorization|receipt) )= ) [^&]*
      | slb_ [\w-]+
      | eyJ [\w-]{8,} [\w.-]*  # a JWT starts with a JSON object, in base64""",
    re.VERBOSE,
)


def without_secrets(text: str) -> str:
    return _SECRET.sub(lambda found: f"{found['name'] or ''}REDACTED", text)
