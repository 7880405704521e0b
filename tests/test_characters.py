import pytest

from bridge.characters import read_characters
from bridge.errors import ConfigError


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "at least 1"),
        ('[{"id": "a"}]', "0.name"),
        ('[{"id": "a", "name": "A", "persona": ""}]', "0.persona: unknown key"),
        ('[{"id": "a", "name": "A"}, {"id": "A", "name": "B"}]', "more than one"),
        ('[{"id": "a", "name": "A"},]', "line 1"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "characters.json").write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError, match=cause):
        read_characters(tmp_path / "characters.json")
