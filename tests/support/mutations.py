"""Good input, damaged in seeded ways. FUZZ_ROUNDS=5000 makes a long search of the tests that use it."""

import os
import random
import re

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 120))

_TOKEN = re.compile(rb'"[^"\n]{0,80}"|[\w.+-]{1,80}|.', re.DOTALL)
_WORDS = [
    *b"0 -1 -0 0.5 1e308 1e999 1e-320 nan inf null true false [] {} [[]] [null] 9223372036854775808".split(),
    *b"0001-01-01 9999-12-31 2026-02-30 0001-01-01T00:00:00+14:00 9999-12-31T23:59:59-12:00 24:00".split(),
    *rb"\u0000 \ud800 \ %00 %ff %ED%A0%80 | , $ &#0; &x; ../.. {0} %s".split(),
    *(word.encode() for word in ("", " ", "\n", "\0", "²", "٣", "İ", "😀")),
    b"\xff",
    b"9" * 400,
    b"9" * 5000,
    b"[" * 2000 + b"]" * 2000,
]


def mutations(*good):
    chance = random.Random(0)
    for _ in range(ROUNDS):
        tokens = _TOKEN.findall(chance.choice(good))
        for _ in range(chance.choice((1, 1, 1, 2, 4))):
            _damage(tokens, chance)
        yield b"".join(tokens)


def _damage(tokens, chance):
    """Mostly a value is changed and the syntax kept, which gets further than the first line of a parser."""
    values = [at for at, token in enumerate(tokens) if len(token) > 1 or token.isalnum()]
    at, other, word = chance.choice(values or [0]), chance.choice(values or [0]), chance.choice(_WORDS)
    anywhere, way = chance.randrange(len(tokens)), chance.random()
    if way < 0.45:
        tokens[at] = b'"%s"' % word if tokens[at].startswith(b'"') else word
    elif way < 0.6:
        tokens[at] = word
    elif way < 0.8:
        tokens[at] = tokens[other]
    elif way < 0.87:
        tokens[anywhere:anywhere] = tokens[other : other + chance.randrange(30)]
    elif way < 0.97:
        tokens[anywhere : anywhere + chance.randrange(1, 9)] = [chance.randbytes(chance.randrange(2))]
    else:
        del tokens[anywhere + 1 :]
