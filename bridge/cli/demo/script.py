"""What the scripted model answers. Its words are in `ja.toml` and `en.toml` beside this file."""

import re
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridge.cli.demo import album
from bridge.common.phrases import Phrases

PROBES = ("alive", "disk", "load")
_CONTEXT = re.compile(r"<context>.*?</context>", re.DOTALL)
# What the console suggests to a newcomer, and the key of each one's answer.
_IDEAS = {"chat": "abilities", "look": "machine", "remember": "coffee", "remind": "stretch"}


@dataclass(frozen=True, slots=True)
class ScriptedRequest:
    is_claude: bool
    system: str
    newest: str
    tools: list[str]
    tool_results: list[str]


@dataclass(frozen=True, slots=True)
class ScriptedCall:
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True, slots=True)
class SearchHit:
    """The result of the provider's own web search."""

    title: str
    text: str


class RateLimited:
    """The provider refuses, as it does when a subscription is used up."""


ScriptedReply = str | list[ScriptedCall] | SearchHit | RateLimited


class Script:
    def __init__(self, language: str) -> None:
        path = Path(__file__).with_name(f"{language}.toml")
        words = tomllib.loads(path.read_text(encoding="utf-8"))
        self._texts: dict[str, str] = words["model"]
        self.typed: dict[str, str] = words["typed"]
        say = Phrases(language)
        self._keys = {line.casefold(): key for key, line in self.typed.items()} | {
            say(f"console.talk.idea.{idea}").casefold(): key for idea, key in _IDEAS.items()
        }
        self.language = language
        self.can_probe = sys.platform != "win32"

    def text(self, key: str, **fields: object) -> str:
        return self._texts[key].format(**fields)

    def answer(self, request: ScriptedRequest) -> ScriptedReply:
        if "web_search" in request.tools:
            return SearchHit(self.text("source"), self.text("forecast"))
        if "WebSearch" in request.tools:
            search = [ScriptedCall("WebSearch", {"query": self.text("query")})]
            return self.text("forecast") if request.tool_results else search
        if "mcp__ops__probe" in request.tools:
            # Claude Code appends notes of its own to a tool's result.
            results = [it.partition("<system-reminder>")[0].strip() for it in request.tool_results]
            asked = self.text("album_request") in request.newest.rpartition("<request>")[2]
            if asked or any(it.startswith("## local album.page") for it in results):
                return self._repair(request.system, results)
            return self._look(results)
        return self._chat(request)

    def _chat(self, request: ScriptedRequest) -> ScriptedReply:
        said = _CONTEXT.sub("", request.newest).strip()
        if self.text("forecast") in said:
            return self.text("weather_found")
        line = self._keys.get(said.casefold(), "")
        if line == "failover" and request.is_claude:
            return RateLimited()
        # It knows the fact only if the bridge really did put it into the prompt.
        if line == "dinner" and self.text("fact") not in request.system + request.newest:
            return self.text("dinner_unknown")
        if line not in self._texts:
            return self.text("off_script", lines="\n".join(self.typed.values()))
        return self.text(line, fact=self.text("fact"), query=self.text("query"))

    def _look(self, results: list[str]) -> ScriptedReply:
        if not results:
            return [_probe(name) for name in PROBES]
        return self.text("findings", readings="\n".join(results))

    def _repair(self, system: str, results: list[str]) -> ScriptedReply:
        """It proposes the edit only if the config that was really read has the typo."""
        folder = re.findall(r"(?m)^- local: (.+?) \[access", system)[0]
        config = f"{folder}/{album.CONFIG}"
        if not results:
            return [_probe("album.page"), _probe("files.read", path=config)]
        if not any(album.TYPO in result for result in results):
            return self.text("album_fine")
        if len(results) > 2:
            return self.text("album_cause")
        edit = {"path": config, "old": album.TYPO, "new": album.CORRECT}
        plan = {
            "host": "local",
            "reason": self.text("reason"),
            "steps": [{"action": "file.edit", "args": edit}, {"action": "album.build"}],
            "check": {"name": "album.page", "contains": "beach.jpg"},
        }
        return [ScriptedCall("mcp__ops__propose", plan)]


def _probe(name: str, **args: str) -> ScriptedCall:
    return ScriptedCall("mcp__ops__probe", {"host": "local", "name": name, "args": args})
