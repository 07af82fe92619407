"""Keeping credentials out of text that is stored."""

import re

_SECRET = re.compile(
    r"""(?<=[?&]) (?P<name> (?i: [\w.-]{0,32} (?:token|secret|password|authorization|receipt) )= ) [^&]*
      | slb_ [\w-]{16,}
      | e[wy] [\w-]{12,}+ \. e[wy] [\w.-]{12,}  # a JWT starts with two JSON objects, in base64""",
    re.VERBOSE,
)


def without_secrets(text: str) -> str:
    return _SECRET.sub(lambda found: f"{found['name'] or ''}REDACTED", text)
