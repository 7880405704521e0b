"""When a model takes over a reply that was cut, it often starts from the top."""

import re

from bridge.speech import spoken

_SENTENCE = re.compile(r".*?(?:[。！？!?\n]+|\.\s)", re.DOTALL)


class Repeats:
    """Drops what has been said already, until the first sentence that is new."""

    def __init__(self, already_said: str) -> None:
        self._said = spoken(already_said).strip()
        self._unfinished = _SENTENCE.sub("", self._said).strip()
        self._waiting = ""

    def feed(self, speech: str) -> str:
        self._waiting += speech
        while self._said:
            sentence = _SENTENCE.match(self._waiting)
            if not sentence:
                return ""
            if "```" in sentence[0] or spoken(sentence[0]).strip() not in self._said:
                break
            self._waiting = self._waiting[sentence.end() :]
        return self.close()

    def close(self) -> str:
        rest, self._waiting = self._waiting, ""
        if self._said:
            words = spoken(rest).strip()
            if "```" not in rest and words in self._said:
                rest = ""
            elif words.startswith(self._unfinished):
                rest = rest.replace(self._unfinished, "", 1)
            self._said = ""
        return rest
