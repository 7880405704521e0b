"""The owner's token, and the narrower secrets that are derived from it."""

import hmac
from typing import Literal

Scope = Literal["mcp", "alerts"]
Pass = Literal["link", "cookie", "retro", "window"]


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


class Keys:
    """Nothing derived reveals the token, and changing the token revokes it all."""

    def __init__(self, token: str) -> None:
        self.owner = token

    def scoped(self, scope: Scope) -> str:
        """A token that opens one route and nothing else."""
        return f"{scope}_{self._sign(scope)}"

    def issue(self, kind: Pass, expires_at: float) -> str:
        expiry = str(int(expires_at))
        return f"{expiry}.{self._sign(f'{kind} {expiry}')}"

    def accepts(self, kind: Pass, given: str, now: float) -> bool:
        expiry, _, signature = given.partition(".")
        return same_secret(signature, self._sign(f"{kind} {expiry}")) and now < int(expiry)

    def _sign(self, text: str) -> str:
        return hmac.digest(self.owner.encode(), text.encode(errors="replace"), "sha256").hex()[:40]
