"""Bearer tokens. No message holds one."""

import hashlib
import hmac
import os
import re
from collections.abc import Sequence
from pathlib import Path

from starlette.exceptions import HTTPException

from features.core.errors import KithError

VARIABLE = "KITH_TOKEN"
SHORTEST = 16
HOW_TO_MAKE = "make one with: openssl rand -hex 32"


class Tokens:
    """With none, everyone is let in. Several are for changing one without a gap."""

    def __init__(self, tokens: Sequence[str] = ()) -> None:
        self._digests = [_digest(token) for token in tokens]

    def __bool__(self) -> bool:
        return bool(self._digests)

    @classmethod
    def read(cls, file: Path | None) -> Tokens:
        """From the lines of `file`, or else from the environment."""
        source = str(file or VARIABLE)
        text = file.read_text(encoding="utf-8-sig", errors="replace") if file else os.environ.get(VARIABLE, "")
        lines = {number: line.strip() for number, line in enumerate(text.splitlines(), 1) if line.strip()}
        if file and not lines:
            raise KithError(f"{source} holds no token; {HOW_TO_MAKE}")
        for number, token in lines.items():
            if not re.fullmatch(rf"[!-~]{{{SHORTEST},}}", token):
                cause = f"a token is {SHORTEST} or more printable ASCII characters, without spaces"
                raise KithError(f"{source}, line {number}: {cause}; {HOW_TO_MAKE}")
        return cls(list(lines.values()))

    def check(self, authorization: str) -> None:
        """Raise a 401 unless this value of the Authorization header is right. Digests make every comparison alike."""
        if not self._digests:
            return
        scheme, _, token = authorization.partition(" ")
        offered = _digest(token.strip())
        if not (sum(hmac.compare_digest(offered, each) for each in self._digests) and scheme.lower() == "bearer"):
            cause = "the token is wrong" if token else "send the server's token as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
