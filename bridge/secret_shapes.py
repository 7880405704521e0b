"""Secrets that can be told by their form alone, in a document or in a server's output."""

import re

# ASCII, so that one which touches Japanese text is found, and that text is kept.
TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|tskey-|hf_|AIza|A[KS]IA"
    r"|AGE-SECRET-KEY-)[\w-]{16,}+)"
    r"|(?<![\w-])eyJ[\w-]{8,}+\.[\w.-]{8,}+"
    r"|\$(?:[156y]|2[aby]|apr1|argon2id?)\$[\w./$=,+]{16,}+"
    r"|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{43}=",  # A WireGuard key.
    re.ASCII,
)
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY.*?(?:-----END [^\n]*|\Z)"
    r"|PuTTY-User-Key-File.*?(?:Private-MAC:[^\n]*|\Z)|AGE-SECRET-KEY-\S*",
    re.DOTALL,
)
