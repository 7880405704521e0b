"""Turns a model's stream into wire text and tags."""

import re
from collections.abc import Callable

from bridge.common.text import EMOJI, INVISIBLE, fold
from bridge.speech import brackets, markdown
from bridge.speech.cards import FENCE, HEADER_CLOSE, HEADER_OPEN, TICKS
from bridge.speech.cues import EMOTIONS, cue_for
from bridge.speech.emphasis import Emphasis
from bridge.speech.scanner import NeedMoreInput, Scanner
from bridge.speech.tags import (
    ANGLE,
    SQUARE,
    TAG,
    UNFINISHED_TAG,
    Tag,
    in_either_width,
    parse_tag,
    read_argument,
)
from bridge.speech.wire import spoken
from bridge.speech.writer import Writer

# Elements whose content is dropped with them.
_HIDDEN = frozenset({"think", "thinking", "thought", "reasoning", "tool_call", "function_calls"})
_HIDDEN_END = re.compile(rf"[{ANGLE}] ?[/／] ?{in_either_width(_HIDDEN)} ?[>＞]", re.IGNORECASE)
_LONGEST_HIDDEN_END = 32

_INVISIBLE = re.compile(f"[{INVISIBLE}]+")
_URL = r"(?:[hH][tT][tT][pP][sS]?|ftp)://|www\.[a-z0-9-]{1,63}+\.[a-z]"
_UNFINISHED_URL = (
    r"(?:[hH](?:[tT](?:[tT](?:[pP][sS]?(?::/?)?)?)?)?|f(?:t(?:p(?::/?)?)?)?"
    r"|w{1,3}|www\.[a-z0-9-]{0,63}+\.?)"
)
_NOT_PLAIN = re.compile(
    rf"[\n{ANGLE}{re.escape(SQUARE)}{HEADER_OPEN}{HEADER_CLOSE}{markdown.MARKS}]|{_URL}|{_UNFINISHED_URL}\Z"
)
_URL_START = re.compile(f"<?(?:{_URL})")
_UNFINISHED_URL_START = re.compile(f"<?{_UNFINISHED_URL}")

_LANGUAGE = r"[A-Za-z0-9_+#.-]{0,20}+"
_FENCE_OPENING = re.compile(rf"(`{{3,}}+|~{{3,}}+)(?: *+({_LANGUAGE}) *+\n)?")
_UNFINISHED_FENCE_OPENING = re.compile(rf"`++|~++|(?:`{{3,}}+|~{{3,}}+) *+{_LANGUAGE} *+")
_FENCE_LIKE = re.compile("`++|~++")

_SPAN = re.compile(r"`([^`\n]++)`|``((?:[^`\n]|`(?!`))++)``")
_UNFINISHED_SPAN = re.compile(r"`[^`\n]*+|``(?:[^`\n]|`(?!`))*+")
_SYMBOLS = re.compile(r"[*|\\<>#$~]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_UNSPEAKABLE = re.compile(rf"[\[\]`{HEADER_OPEN}{HEADER_CLOSE}{EMOJI}{TICKS}]|{_URL}")
_IN_QUOTES = re.compile(r""" ['"][#-&(-~]*+\Z""")
_SUBSTITUTES = re.compile(r"(?:\w[=_/-]|\becho \"?)\Z", re.ASCII)
# What follows `<name>`, and what follows `<name `.
_REST_OF_COMMAND = (re.compile(r"[ @:/.][!-~]| [ぁ-ん]|\Z"), re.compile(r"[a-z]++>"))


class SpeechFilter:
    """One model run's stream in; speech and tags out. How it is chunked changes nothing."""

    def __init__(self, tags: frozenset[str], *, speak_code: bool = False) -> None:
        """With `speak_code`, inline code stays in its sentence wherever speech can carry it."""
        self._tags = tags
        self._speak_code = speak_code
        self._reset()

    def _reset(self) -> None:
        self._scanner = Scanner()
        self._writer = Writer()
        self._emphasis = Emphasis(self._scanner, self._writer)
        self._fence = ""
        self._in_span = False
        self._in_table = False
        self._url: list[str] = []
        self._continuation: Callable[[], None] | None = None
        """The method that continues reading inside a tag, a URL or a hidden element."""

    def feed(self, chunk: str) -> list[str | Tag]:
        self._scanner.add(_INVISIBLE.sub("", chunk))
        self._read()
        return self._writer.take()

    def close(self) -> list[str | Tag]:
        """The stream ended: flushes the buffered text, an unclosed tag and an open fence."""
        self._scanner.final = True
        self._read()
        if self._continuation:
            self._continuation()
        if self._fence:
            self._close_fence()
        self._writer.close()
        return self._writer.take()

    def abandon(self) -> str:
        """The stream was cut: drops all that is held, and returns what closes an open fence."""
        closing = f"\n{FENCE}\n" if self._fence else ""
        self._reset()
        return closing

    def _read(self) -> None:
        scanner = self._scanner
        try:
            while scanner.at < len(scanner.text):
                if self._continuation:
                    self._continuation()
                elif self._fence:
                    self._read_code()
                else:
                    self._read_speech()
        except NeedMoreInput:
            return

    def _read_speech(self) -> None:
        scanner, writer = self._scanner, self._writer
        if writer.last in "\n" and self._skip_line_mark():
            return
        mark = _NOT_PLAIN.search(scanner.text, scanner.at)
        if mark is None or mark.start() > scanner.at:
            writer.say(scanner.take_to(mark.start() if mark else len(scanner.text)))
        elif mark[0] == "\n":
            scanner.at += 1
            self._end_line()
        elif not (
            self._read_bracket()
            or self._read_url()
            or self._read_backticks()
            or self._emphasis.read()
        ):
            markdown.read_mark(scanner, writer, in_table=self._in_table)

    def _skip_line_mark(self) -> bool:
        scanner = self._scanner
        if scanner.text[scanner.at] == "|" and not self._writer.verbatim.in_listing:
            scanner.at += 1
            self._in_table = True
            return True
        return markdown.skip_line_mark(scanner, self._writer)

    def _end_line(self) -> None:
        self._in_span = self._in_table = False
        self._emphasis.end_line()
        self._writer.new_line()

    def _read_bracket(self) -> bool:
        scanner, writer = self._scanner, self._writer
        opening = scanner.text[scanner.at]
        if opening in ANGLE:
            if _IN_QUOTES.search(writer.verbatim.recent) and writer.verbatim.in_command:
                return False  # Markup that a command looks for or writes.
            return self._read_url() or self._read_tag() or brackets.skip_markup(scanner, writer)
        return opening in SQUARE and (self._read_tag() or brackets.read_square(scanner, writer))

    def _read_url(self) -> bool:
        before = self._scanner.before()
        if before.isascii() and (before.isalpha() or before == "/"):
            return False  # As in `sftp://` and `/srv/www.example.org`.
        self._scanner.ends_with(_UNFINISHED_URL_START)
        if not (start := self._scanner.take(_URL_START)):
            return False
        self._continuation, self._url = self._read_rest_of_url, [start[0]]
        self._writer.gap()
        return True

    def _read_rest_of_url(self) -> None:
        if part := markdown.take_url_part(self._scanner):
            self._url.append(part)
            return
        url = "".join(self._url)
        if url.startswith("<") and self._scanner.text.startswith(">", self._scanner.at):
            self._scanner.at += 1
        # With nothing in its place, the rest of a command would pass for the whole.
        stand_in = "…" if self._writer.verbatim.in_command else ""
        self._writer.say_instead(stand_in, url.removeprefix("<"))
        self._continuation = None

    def _read_backticks(self) -> bool:
        return self._read_fence() or self._read_span()

    def _read_span(self) -> bool:
        """Inline code is never read as Markdown. With symbols, it gets a block to copy from."""
        scanner = self._scanner
        if scanner.text[scanner.at] != "`":
            return False
        if self._in_span:
            self._in_span = False
            return False
        scanner.ends_with(_UNFINISHED_SPAN)
        if not (span := scanner.peek(_SPAN)):
            return False
        code = span[1] or span[2].strip()
        tag = TAG.match(code)
        if tag and fold(tag["name"]) in self._tags:
            self._in_span = True
            return False
        scanner.at = span.end()
        if _SUBSTITUTES.search(self._writer.verbatim.recent):
            self._writer.say_instead("…", span[0])  # The backticks are the shell's.
        elif _UNSPEAKABLE.search(code) or (_SYMBOLS.search(code) and not self._speak_code):
            self._writer.block(code)
        else:
            self._writer.say(code, is_delimited=True)
        return True

    def _read_fence(self) -> bool:
        self._scanner.ends_with(_UNFINISHED_FENCE_OPENING)
        opening = self._scanner.peek(_FENCE_OPENING)
        # In mid-line, tildes draw out a word.
        if not opening or (opening[1][0] == "~" and self._writer.last not in "\n"):
            return False
        self._scanner.at = opening.end()
        self._fence = opening[1]
        # AITuberKit would show a name like `c++` as the block's first line.
        language = opening[2] or ""
        self._writer.open_block(language if language.isalnum() else "")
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
        if self._skip_cut_tag():
            return True
        if not (tag := scanner.peek(TAG)):
            return False
        name, angled = fold(tag["name"]), tag["open"] in ANGLE
        if name in self._tags and not tag["closing"]:
            return not self._is_argument(tag) and self._open_tag(tag)
        if not tag["end"] or not (name in self._tags or (angled and not tag["space"])):
            return False
        opens = not tag["closing"] and not tag["empty"]
        bare = opens and not tag["attributes"] and name not in _HIDDEN and name not in EMOTIONS
        if bare and brackets.is_placeholder(scanner, self._writer, name, tag.end()):
            return False
        scanner.at = tag.end()
        if name in _HIDDEN and opens:
            self._continuation = self._skip_hidden
        elif name in EMOTIONS and opens and (cue := cue_for(name)):
            self._writer.cue(cue)
        elif name == "br" and self._writer.last:
            self._end_line()
        self._writer.gap()
        return True

    def _is_argument(self, tag: re.Match[str]) -> bool:
        """Whether a command's placeholder only shares a tag's name: `run -m <memory> app`."""
        if tag["attributes"] or tag["empty"] or tag["separator"] or tag["open"] != "<":
            return False
        if not self._writer.verbatim.in_command:
            return False
        rest = self._scanner.rest_of_clause(tag.end())
        return "</" not in rest and _REST_OF_COMMAND[bool(tag["blank"])].match(rest) is not None

    def _skip_cut_tag(self) -> bool:
        """Drops the start of a tag that the stream ended in."""
        cut = self._scanner.ends_with(UNFINISHED_TAG)
        if not cut or cut["space"] or cut["open"] not in ANGLE:
            return False
        if self._writer.verbatim.in_command:
            return False  # A redirection.
        name = fold(cut["name"] or "")
        if cut["closing"] or any(known.startswith(name) for known in self._tags | _HIDDEN):
            self._scanner.at = cut.end()
            return True
        return False

    def _open_tag(self, tag: re.Match[str]) -> bool:
        scanner, angled = self._scanner, tag["open"] in ANGLE
        if tag["blank"] and (tag["space"] or not angled):
            return False
        if tag["empty"]:
            self._writer.tag(parse_tag(tag, ""))
        elif tag["end"] and not angled and (tag["open"] == "【" or scanner.after(tag) == "("):
            return False  # A heading or a link's label.
        elif not (tag["end"] and scanner.before() == "`" == scanner.after(tag)):  # Only mentioned.
            self._continuation = lambda: self._read_tag_argument(tag)
        scanner.at = tag.end()
        return True

    def _read_tag_argument(self, tag: re.Match[str]) -> None:
        scanner = self._scanner
        found = read_argument(tag, self._tags, scanner.text, scanner.at, final=scanner.final)
        if found is None:
            raise NeedMoreInput
        argument, scanner.at = found
        self._continuation = None
        if argument is not None:
            self._writer.tag(parse_tag(tag, argument))

    def _skip_hidden(self) -> None:
        scanner = self._scanner
        if closing := _HIDDEN_END.search(scanner.text, scanner.at):
            scanner.at, self._continuation = closing.end(), None
        elif scanner.final:
            scanner.at = len(scanner.text)
        else:
            scanner.at = max(scanner.at, len(scanner.text) - _LONGEST_HIDDEN_END)
            raise NeedMoreInput


def speakable(text: str, tags: frozenset[str] = frozenset()) -> str:
    """A whole model text as wire text. Its tags are dropped."""
    return _filtered(SpeechFilter(tags), text)


def words_of(text: str, tags: frozenset[str] = frozenset()) -> str:
    """Only what would be spoken of it, for code to put inside a sentence of its own."""
    return spoken(_filtered(SpeechFilter(tags, speak_code=True), text))


def _filtered(speech: SpeechFilter, text: str) -> str:
    return "".join(item for item in speech.feed(text) + speech.close() if isinstance(item, str))
