import os
from pathlib import Path

import pytest

from bridge.common.errors import ConfigError
from bridge.common.phrases import Phrases
from bridge.settings.characters import read_characters
from bridge.settings.home import editing_config, load_settings


def configure(home, text, encoding="utf-8"):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_bytes(text.encode(encoding))


def test_a_first_start_creates_the_default_files_and_keeps_its_token(home):
    token = load_settings().token.get_secret_value()
    assert {path.name for path in home.iterdir()} == {"config.toml", "characters.json", "token"}
    assert len(token) > 40
    assert load_settings().token.get_secret_value() == token
    if os.name == "posix":
        assert (home / "token").stat().st_mode & 0o077 == 0


def test_the_environment_wins_key_by_key(home, monkeypatch):
    configure(home, 'port = 1\n[gemini]\nmodel = "from-file"\napi_key = "old"')
    monkeypatch.setenv("BRIDGE_PORT", "2")
    monkeypatch.setenv("BRIDGE_GEMINI__API_KEY", "12345")
    settings = load_settings()
    assert (settings.port, settings.gemini.model) == (2, "from-file")
    assert settings.gemini.api_key.get_secret_value() == "12345"


def test_a_file_saved_by_notepad_reads_the_same(home):
    configure(home, 'location = "柏市"\r\n\r\nport = 9000\r\n', "utf-8-sig")
    assert (load_settings().location, load_settings().port) == ("柏市", 9000)


def test_names_and_origins_are_read_as_a_browser_would_send_them(home):
    configure(
        home,
        'host = "１２７．０．０．１"\nallowed_hosts = [" Bridge.LAN"]\n'
        'allowed_origins = ["https://Kit.lan:443/", "http://[fd00::1]:3000"]',
    )
    settings = load_settings()
    assert (settings.host, settings.allowed_hosts) == ("127.0.0.1", ["bridge.lan"])
    assert settings.allowed_origins == ["https://kit.lan", "http://[fd00::1]:3000"]


def test_the_characters_follow_the_language_until_they_are_edited(home):
    def personality(language):
        configure(home, f'language = "{language}"')
        load_settings()
        return read_characters(home / "characters.json")[0].personality

    assert personality("en").startswith("A bright")
    assert personality("ja").startswith("明るく")
    file = home / "characters.json"
    file.write_text(file.read_text("utf-8").replace("明るく", "とても"), "utf-8")
    assert personality("en").startswith("とても")


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ("prot = 1", "prot: unknown key"),
        ("Port = 1", "Port: unknown key"),
        ('_env_prefix = "X"', "_env_prefix: unknown key"),
        ('port = "many"', "port"),
        ("port = true", "port: cannot be true or false"),
        ("cooldown_seconds = false", "cooldown_seconds: cannot be true"),
        ("[proactive]\ndisk_percent = true", "proactive.disk_percent: cannot be true"),
        ("[checks.a]\nprobe = 'disk'\nargs = {lines = true}", "checks.a.args: cannot be true"),
        ("turn_seconds = inf", "turn_seconds"),
        ("[ops]\nreturn_seconds = inf", "ops.return_seconds"),
        ('host = "127.0.0.1:8765"', "host: must be a name"),
        ('allowed_hosts = ["http://bridge.lan"]', "allowed_hosts.0"),
        ('allowed_origins = ["*"]', "allowed_origins.0"),
        ('allowed_origins = ["bridge.lan"]', "allowed_origins.0"),
        ('[kb]\npaths = [""]', "kb.paths.0: cannot be empty"),
        ('timezone = "Mars/Olympus"', "timezone"),
        ('lanes = ["chatgpt"]', "lanes.0"),
        ('[gemini]\napikey = "hunter2"', "gemini.apikey"),
        ('token = "hunter2 hunter2"', "token"),
        ("location = ”柏市”", "line 1"),
    ],
)
def test_a_bad_setting_stops_start_up_by_name_without_showing_its_value(home, config, named):
    configure(home, config)
    with pytest.raises(ConfigError, match=named) as refusal:
        load_settings()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "variable", ["BRIDGE_PROT", "BRIDGE_GEMINI_API_KEY", "BRIDGE_LOCAL__MODLE"]
)
def test_a_misspelt_variable_stops_start_up(monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    with pytest.raises(ConfigError, match="unknown key"):
        load_settings()


def test_an_edit_keeps_comments_and_a_bad_edit_is_not_saved(home):
    configure(home, "# 自宅\nport = 9000\n")
    with editing_config(home) as config:
        config["location"] = "柏市"
    with pytest.raises(ConfigError), editing_config(home) as config:
        config["port"] = "many"
    assert (home / "config.toml").read_text("utf-8") == '# 自宅\nport = 9000\nlocation = "柏市"\n'


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ('port = "many"', "port: 半角の整数で"),
        ("port = 70000", "port: 65535 以下に"),
        ("location = 1", 'location: "…" で囲んだ'),
        ('lanes = "local"', "lanes: 全体を [ ] で"),
        ('language = "fr"', "language: 使えるのは 'ja', 'en' のどれか"),
        ('timezone = "Mars/Olympus"', "timezone: Asia/Tokyo のような"),
        ('[local]\nbase_url = "ollama"', "local.base_url: http:// か https://"),
        ('[actions.a]\nargv = ["true"]\nargs = {n = "number"}', "argv に {n} が出てこない"),
        (
            '[kb]\ninvestigate_lanes = ["local"]',
            "`investigate_lanes` のつもりなら、ファイルの先頭に",
        ),
    ],
)
def test_a_bad_setting_is_explained_in_japanese(home, config, said):
    configure(home, config)
    with pytest.raises(ConfigError) as refusal:
        load_settings()
    assert said in Phrases("ja").explain(refusal.value)


@pytest.mark.parametrize("tilde", ["~", "～", "〜"])
def test_a_path_may_start_with_the_tilde_that_an_ime_types(home, tilde):
    configure(home, f'[kb]\npaths = ["{tilde}/1〜2月"]')
    assert load_settings().kb.paths == [Path.home() / "1〜2月"]


def test_an_empty_address_for_place_names_turns_forecasts_off(home, monkeypatch):
    monkeypatch.delenv("BRIDGE_WEATHER__FORECAST_URL")
    assert load_settings().weather.enabled
    configure(home, '[weather]\ngeocoding_url = ""')
    assert not load_settings().weather.enabled
