import asyncio
import shutil
import zipfile
from datetime import datetime

import anyio
import docx
import openpyxl
import pytest
from playwright.async_api import async_playwright

from bridge.memory.documents.discovery import find_documents
from bridge.memory.documents.problems import UnreadableError
from bridge.memory.documents.reader import read_passages
from tests.support.bridge import eventually
from tests.support.desktop import posix_only
from tests.support.pdf import pdf_of_glyphs

ROWS = [["機器", "場所", "パスワード"], ["nas", "", "swordfish"], ["ルーター", "2階", "opensesame"]]
TABLE = (
    "| 機器 | 場所 | パスワード |\n|-|-|-|\n| nas |  | [masked] |\n| ルーター | 2階 | [masked] |"
)
HTML_TABLE = "".join(f"<tr><td>{'<td>'.join(row)}" for row in ROWS)


def text_of(path, content=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return "\n".join(chunk.text for chunk in read_passages(path))


def test_a_table_reads_alike_in_every_format_with_its_secrets_masked(tmp_path):
    for separator in ",;\t":
        lines = "\r\n".join(separator.join(row) for row in [["台帳", "", ""], [], *ROWS])
        assert text_of(tmp_path / "a.csv", lines.encode("cp932")) == f"台帳\n{TABLE}"
    assert TABLE in text_of(tmp_path / "a.html", f"<script>x</script><table>{HTML_TABLE}</table>")

    book = openpyxl.Workbook()
    for row in [["台帳", datetime.fromisoformat("2026-03-14")], *ROWS]:
        book.active.append([None, *row])
    book.save(tmp_path / "a.xlsx")
    sheet = text_of(tmp_path / "a.xlsx")
    assert "| 台帳 | 2026-03-14 |" in sheet and "| ルーター | 2階 | [masked] |" in sheet

    word = docx.Document()
    word.add_heading("台帳")
    for row, texts in zip(word.add_table(3, 3).rows, ROWS, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    word.save(tmp_path / "a.docx")
    [chunk] = read_passages(tmp_path / "a.docx")
    assert chunk.heading == "台帳" and TABLE in chunk.text


@pytest.mark.parametrize(
    "html",
    [
        "<dl><dt>Password</dt>\n<dd>swordfish</dd></dl>",
        "<p><b>DB_PASS</b>=<i>swordfish</i>",
        "<table><tr><td>x<td>y<td>password<tr><td rowspan=2>a<td>b<td>c<tr><td>d<td>swordfish",
        "<table><tr><td>nas<td><p>user: me</p><p>password: swordfish</p></table>",
    ],
)
def test_markup_does_not_part_a_secret_from_its_label(tmp_path, html):
    text = text_of(tmp_path / "a.html", html)
    assert "[masked]" in text and "swordfish" not in text


def test_each_piece_of_a_long_table_has_the_header_and_whole_rows(tmp_path):
    rows = [f"| host{n} | 毎晩。止めない |" for n in range(200)]
    (path := tmp_path / "a.md").write_text("\n".join(["| a | b |", "|-|-|", *rows]), "utf-8")
    pieces = [chunk.text.split("\n") for chunk in read_passages(path)]
    assert len(pieces) > 3 and {piece[0] for piece in pieces} == {"| a | b |"}
    assert [row for piece in pieces for row in piece[1:]] == ["|-|-|", *rows]


@pytest.mark.parametrize("encoding", ["iso2022_jp", "euc_jp", "cp932"])
def test_a_japanese_comment_in_a_settings_file_is_kept(tmp_path, encoding):
    text = "services:\n" + "  image: nginx\n" * 20 + "# 本番環境の設定"
    assert text_of(tmp_path / "compose.yaml", text.encode(encoding)) == text


def test_what_cannot_be_read_rightly_is_refused_with_the_reason(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(51 * 1024**2))
    for name, content, problem in [
        ("bomb.docx", None, "unpacked"),
        ("a.txt", "The router isn’t on".encode("cp1252"), "encoding"),
        ("a.xlsx", b"not a zip", "broken"),
        ("a.csv", 'a,b\n"open,1\n', "broken"),
        ("a.pdf", pdf_of_glyphs([5, 6, 7], "Identity"), "fonts"),
    ]:
        with pytest.raises(UnreadableError, match=f"^{problem}"):
            text_of(tmp_path / name, content)


def test_a_japanese_pdf_with_no_tounicode_map_is_read(tmp_path):
    assert text_of(tmp_path / "a.pdf", pdf_of_glyphs([932, 926, 943, 1007], "Japan1")) == "エアコン"


async def test_a_pdf_printed_by_chromium_has_whole_words_and_masked_cells(tmp_path):
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH.")
    if shutil.which("fc-list") and not (await anyio.run_process(["fc-list", ":lang=ja"])).stdout:
        pytest.skip("No Japanese font is installed.")
    prose = "長野の戸棚にある黒いラズベリーパイは西日で熱くなる" * 6
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program)
        page = await browser.new_page()
        await page.set_content(f"<p>{prose}</p><table>{HTML_TABLE}</table>")
        pdf = await page.pdf()
        await browser.close()
    assert text_of(tmp_path / "a.pdf", pdf) == f"{prose}\n{TABLE}"


@posix_only
def test_linked_folders_are_read_once_and_everything_left_out_is_named(tmp_path):
    photos = [f"docs/{n}.jpg" for n in range(9)]
    for name in ["docs/hot keys.txt", "docs/old.doc", "nas/a.md", ".ssh/x/a.conf", *photos]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    links = {"docs/nas": "nas", "nas/loop": "docs", "docs/up": "", "docs/x": ".ssh/x"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    found = {it.name: it.problem for batch in find_documents(tmp_path / "docs", {}) for it in batch}
    assert found == {
        **{"hot keys.txt": None, "nas/a.md": None, "up": "link_above", "x": "link_private"},
        **{"old.doc": "unsupported", "*.jpg": "unsupported"},
    }


async def test_a_folder_is_added_without_a_restart(bridge, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "nginx.conf").write_text("listen 8443;", encoding="utf-8")
    (docs / "old.doc").touch()
    config, memory = bridge.services.settings.home / "config.toml", bridge.services.memory
    await asyncio.to_thread(config.write_text, f"[kb]\npaths = ['{docs}']", "utf-8")
    await eventually(lambda: memory.documents.count() and memory.documents.skipped(), 20)
    assert await memory.passages_about("listen") == ["[nginx.conf]\nlisten 8443;"]
    assert "old.doc（この種類のファイルは読めないよ）" in await bridge.say("状態")
    assert "old.doc" in (await bridge.http.get("/status")).text
