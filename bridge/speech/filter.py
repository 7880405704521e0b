"""Turns a model's stream into wire text and requests."""

import re
from collections.abc import Callable

from bridge.speech import markdown
from bridge.speech.alphabet import HEADER_CLOSE, HEADER_OPEN, INVISIBLE
from bridge.speech.cards import FENCE
from bridge.speech.cues import EMOTIONS, cue_for
from bridge.speech.scanner import Scanner, Undecided
from bridge.speech.tags import (
    ANGLE,
    SQUARE,
    TAG,
    UNFINISHED_TAG,
    Request,
    closing_tag,
    read_argument,
    request_from,
)
from bridge.speech.writer import Writer

# Elements whose content is dropped with them.
_HIDDEN = frozenset({"think", "thinking", "thought", "reasoning", "tool_call", "function_calls"})
_LONGEST_CLOSING_TAG = 32

_INVISIBLE = re.compile(f"[{INVISIBLE}]+")
_URL = r"(?:[hH][tT][tT][pP][sS]?|ftp)://|www\.[a-z0-9]"
_UNFINISHED_URL = (
    r"(?:[hH](?:[tT](?:[tT](?:[pP][sS]?(?::/?)?)?)?)?|f(?:t(?:p(?::/?)?)?)?|w{1,3}|www\.)"
)
_NOT_PLAIN = re.compile(
    rf"[\n{ANGLE}{SQUARE}{HEADER_OPEN}{HEADER_CLOSE}{markdown.MARKS}]|{_URL}|{_UNFINISHED_URL}\Z"
)
_URL_START = re.compile(f"<?(?:{_URL})")
_UNFINISHED_URL_START = re.compile(f"<?{_UNFINISHED_URL}")

_LANGUAGE = r"[A-Za-z0-9_+#.-]{0,20}+"
_FENCE_OPENING = re.compile(rf"(`{{3,}}+|~{{3,}}+)(?: *+({_LANGUAGE}) *+\n)?")
_UNFINISHED_FENCE_OPENING = re.compile(rf"`++|~++|(?:`{{3,}}+|~{{3,}}+) *+{_LANGUAGE} *+")
_FENCE_LIKE = re.compile("`++|~++")

_WORD = r"[\w-]{1,24}+"
_CUE = re.compile(
    rf"[{SQUARE}] *+[/^]?(?:(?P<kind>{_WORD}) *+[:：=] *+)?(?P<word>{_WORD}) *+[\]］】]"
)
_UNFINISHED_CUE = re.compile(rf"[{SQUARE}] *+[/^]?(?:{_WORD} *+(?:[:：=] *+(?:{_WORD} *+)?)?)?")
_CUE_KINDS = ("motion", "emotion", "face", "expression", "gesture", "モーション", "感情", "表情")
_UNKNOWN_CUE = re.compile("x|[A-Za-z][a-z_-]{2,}")

# Comments, declarations, and the `<|im_end|>` tokens that local models leak.
_OTHER_MARKUP = re.compile(r"<!--.*?-->|<[!?|｜][A-Za-z_][^<>\n]*+>|</>", re.DOTALL)
_UNFINISHED_OTHER_MARKUP = re.compile(
    r"<(?:!-|!--(?:(?!-->).)*+|[!?|｜](?:[A-Za-z_][^<>\n]*+)?)", re.DOTALL
)


class SpeechFilter:
    """One model run's stream in; speech and requests out. How it is chunked changes nothing."""

    def __init__(self, tags: frozenset[str]) -> None:
        self._tags = tags
        self._scanner = Scanner()
        self._writer = Writer()
        self._fence = ""
        self._inside: Callable[[], None] | None = None
        """Reads on inside a request, a URL or a hidden element."""

    def feed(self, chunk: str) -> list[str | Request]:
        self._scanner.add(_INVISIBLE.sub("", chunk))
        self._read()
        return self._writer.take()

    def close(self) -> list[str | Request]:
        """The stream ended: settles the held tail, an unclosed request and an open fence."""
        self._scanner.final = True
        self._read()
        if self._inside:
            self._inside()
        if self._fence:
            self._close_fence()
        self._writer.close()
        return self._writer.take()

    def abandon(self) -> str:
        """The stream was cut: drops all that is held, and returns what closes an open fence."""
        closing = f"\n{FENCE}\n" if self._fence else ""
        self._scanner, self._writer, self._fence, self._inside = Scanner(), Writer(), "", None
        return closing

    def _read(self) -> None:
        scanner = self._scanner
        try:
            while scanner.at < len(scanner.text):
                if self._inside:
                    self._inside()
                elif self._fence:
                    self._read_code()
                else:
                    self._read_speech()
        except Undecided:
            return

    def _read_speech(self) -> None:
        scanner, writer = self._scanner, self._writer
        if writer.last in "\n" and markdown.skip_line_mark(scanner):
            return
        mark = _NOT_PLAIN.search(scanner.text, scanner.at)
        if mark is None or mark.start() > scanner.at:
            writer.say(scanner.take_to(mark.start() if mark else len(scanner.text)))
        elif mark[0] == "\n":
            scanner.at += 1
            if writer.last:
                writer.say("\n")
        elif not (self._read_url() or self._read_fence() or self._read_tag() or self._read_cue()):
            markdown.read_mark(scanner, writer)

    def _read_url(self) -> bool:
        self._scanner.ends_with(_UNFINISHED_URL_START)
        if not self._scanner.take(_URL_START):
            return False
        self._inside = self._skip_url
        self._writer.gap()
        return True

    def _skip_url(self) -> None:
        if not markdown.skip_url_part(self._scanner):
            self._inside = None

    def _read_fence(self) -> bool:
        self._scanner.ends_with(_UNFINISHED_FENCE_OPENING)
        opening = self._scanner.peek(_FENCE_OPENING)
        # In mid-line, tildes draw out a word.
        if not opening or (opening[1][0] == "~" and self._writer.last not in "\n"):
            return False
        self._scanner.at = opening.end()
        self._fence = opening[1]
        self._writer.open_block(opening[2] or "")
        return True

    def _read_code(self) -> None:
        scanner, writer = self._scanner, self._writer
        run = scanner.peek(_FENCE_LIKE)
        if run is None:
            run = _FENCE_LIKE.search(scanner.text, scanner.at)
            writer.show(scanner.take_to(run.start() if run else len(scanner.text)))
            return
        following = scanner.after(run)
        scanner.at = run.end()
        if run[0].startswith(self._fence) and (run[0][0] == "`" or writer.last == "\n"):
            scanner.at += following == "\n"
            self._close_fence()
        else:
            writer.show(run[0])

    def _close_fence(self) -> None:
        self._fence = ""
        self._writer.close_block()

    def _read_tag(self) -> bool:
        scanner = self._scanner
        scanner.ends_with(_UNFINISHED_OTHER_MARKUP)
        if scanner.take(_OTHER_MARKUP) or self._skip_cut_tag():
            return True
        if not (tag := scanner.peek(TAG)):
            return False
        name, angled = tag["name"].lower(), tag["open"] in ANGLE
        if name in self._tags and not tag["closing"]:
            return self._open_request(tag)
        if not tag["end"] or not (name in self._tags or (angled and not tag["space"])):
            return False
        scanner.at = tag.end()
        opens = not tag["closing"] and not tag["empty"]
        if name in _HIDDEN and opens:
            self._inside = lambda: self._skip_hidden(name)
        elif name in EMOTIONS and opens and (cue := cue_for(name)):
            self._writer.cue(cue)
        elif name == "br" and self._writer.last:
            self._writer.say("\n")
        self._writer.gap()
        return True

    def _skip_cut_tag(self) -> bool:
        """Drops the start of a tag that the stream ended in."""
        cut = self._scanner.ends_with(UNFINISHED_TAG)
        if not cut or cut["space"] or cut["open"] not in ANGLE:
            return False
        name = (cut["name"] or "").lower()
        if cut["closing"] or any(known.startswith(name) for known in self._tags | _HIDDEN):
            self._scanner.at = cut.end()
            return True
        return False

    def _open_request(self, tag: re.Match[str]) -> bool:
        scanner, angled = self._scanner, tag["open"] in ANGLE
        if tag["blank"] and (tag["space"] or not angled):
            return False
        if tag["empty"]:
            self._writer.request(request_from(tag, ""))
        elif tag["end"] and not angled and (tag["open"] == "【" or scanner.after(tag) == "("):
            return False  # A heading or a link's label.
        elif not (tag["end"] and scanner.after(tag) == "`"):  # `<search>` is only mentioned.
            self._inside = lambda: self._read_request(tag)
        scanner.at = tag.end()
        return True

    def _read_request(self, tag: re.Match[str]) -> None:
        scanner = self._scanner
        found = read_argument(tag, self._tags, scanner.text, scanner.at, final=scanner.final)
        if found is None:
            raise Undecided
        argument, scanner.at = found
        self._inside = None
        if argument is not None:
            self._writer.request(request_from(tag, argument))

    def _skip_hidden(self, name: str) -> None:
        scanner = self._scanner
        if closing := closing_tag(name).search(scanner.text, scanner.at):
            scanner.at, self._inside = closing.end(), None
        elif scanner.final:
            scanner.at = len(scanner.text)
        else:
            scanner.at = max(scanner.at, len(scanner.text) - _LONGEST_CLOSING_TAG)
            raise Undecided

    def _read_cue(self) -> bool:
        """Any other `[…]` loses its brackets: AITuberKit would take it for an emotion."""
        scanner, writer = self._scanner, self._writer
        opening = scanner.text[scanner.at]
        if opening not in "[［【":
            return False
        scanner.ends_with(_UNFINISHED_CUE)
        if found := scanner.peek(_CUE):
            kind, word = (found["kind"] or "").lower(), found["word"]
            if (not kind or kind in _CUE_KINDS) and (cue := cue_for(word)):
                if "/" not in found[0]:
                    writer.cue(cue)
                scanner.at = found.end()
                return True
            if kind in _CUE_KINDS or (not kind and opening != "【" and scanner.after(found) != "("):
                if not (kind or "^" in found[0] or _UNKNOWN_CUE.fullmatch(word)):
                    writer.say(f"({word})")
                writer.gap()
                scanner.at = found.end()
                return True
        if opening == "【":
            return False
        scanner.at += 1
        writer.gap()
        return True


def speakable(text: str, tags: frozenset[str] = frozenset()) -> str:
    """A whole model text as wire text. Its requests are dropped."""
    speech = SpeechFilter(tags)
    return "".join(item for item in speech.feed(text) + speech.close() if isinstance(item, str))
