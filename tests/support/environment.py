import os

_KEPT = ("PATH", "LANG", "LC_", "TMP", "TEMP", "SYSTEMROOT", "PYTEST_", "HF_", "SSL_CERT_", "TEST_")
_KEPT += ("REQUESTS_CA_", "CI", "USERNAME", "WINE")


def clean_environment(user_home):
    """An environment with no credentials, in which Claude Code can only reach loopback."""
    user_home.mkdir(parents=True, exist_ok=True)
    kept = {name: value for name, value in os.environ.items() if name.startswith(_KEPT)}
    kept.pop("HF_TOKEN", None)
    return kept | {
        "HOME": str(user_home),
        "USERPROFILE": str(user_home),
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
        "BRIDGE_WEATHER__FORECAST_URL": "",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
