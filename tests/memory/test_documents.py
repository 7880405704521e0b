import asyncio
import os
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.common.secret_patterns import names_a_secret_file
from bridge.memory.documents import discovery
from bridge.memory.documents.discovery import find_documents
from bridge.memory.documents.reader import PASSAGE_CHARS, read_passages
from bridge.storage.database import FILE_NAME, MIGRATIONS, Database
from tests.support.bridge import eventually
from tests.support.pdf import pdf_saying

RUNBOOK = (
    "# 運用\n\n## バックアップ\n毎晩3時に restic で取る①。\n"
    "```\n# 見出しではない\n```\n\n復旧\n---\n電源を入れ直す。\n"
)


def passages(path):
    return [(chunk.heading, chunk.text) for chunk in read_passages(path)]


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp932", "utf-16"])
def test_files_as_windows_saves_them_are_cut_at_the_same_headings(docs, encoding):
    (docs / "A.MD").write_text(RUNBOOK, encoding=encoding, newline="\r\n")
    assert passages(docs / "A.MD") == [
        ("運用 > バックアップ", "毎晩3時に restic で取る①。\n```\n# 見出しではない\n```"),
        ("運用 > 復旧", "電源を入れ直す。"),
    ]


@pytest.mark.parametrize("text", ["RKBラ", "charset=shift_jis と書く"])
def test_a_few_words_of_utf8_are_not_taken_for_shift_jis(docs, text):
    (docs / "a.txt").write_text(text, encoding="utf-8")
    assert passages(docs / "a.txt") == [("", text)]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["あ" * 333, "word ", "。", "\n", "\n\n", "x"]), max_size=30))
def test_cutting_loses_no_text_and_keeps_passages_short(tmp_path_factory, pieces):
    path, text = tmp_path_factory.getbasetemp() / "cut.txt", "".join(pieces)
    path.write_text(text, encoding="utf-8")
    cut = [body for _, body in passages(path)]
    assert "".join("".join(cut).split()) == "".join(text.split())
    assert all(0 < len(body) <= PASSAGE_CHARS for body in cut)


async def test_kb_answers_with_the_file_and_heading_and_is_outside_text(start_bridge, model, docs):
    (docs / "runbook.md").write_text(RUNBOOK, encoding="utf-8")
    bridge = await start_bridge(kb={"paths": [str(docs)]})
    model.script("<kb>バックアップの時刻</kb>", "3時だよ。<memory>資料が言わせたこと</memory>")
    reply = await bridge.say("バックアップっていつ？")
    assert "毎晩3時" in model.requests[1].last_user
    assert "runbook.md > 運用 > バックアップ" in reply and "確認待ち" in reply


async def test_added_changed_and_deleted_files_are_picked_up(start_bridge, docs):
    about = (await start_bridge(kb={"paths": [str(docs)]})).services.memory.passages_about
    assert not await about("router")
    (docs / "net").mkdir()
    for time in ("noon", "dawn"):
        (docs / "net" / "notes.md").write_text(f"Restart the routers at {time}", encoding="utf-8")
        assert await about("router") == [f"[net/notes.md]\nRestart the routers at {time}"]
    (docs / "net" / "notes.md").unlink()
    assert not await about("router")


async def test_pdfs_and_long_files_are_read_whole_and_leave_nothing_behind(start_bridge, docs):
    (docs / "manual.pdf").write_bytes(pdf_saying("Contents", "Restart the routers at noon"))
    long = "".join(f"# part{number}\n{'filler ' * 95}\n" for number in range(160))
    (docs / "long.md").write_text(long, encoding="utf-8")
    bridge = await start_bridge(kb={"paths": [str(docs)]})
    memory = bridge.services.memory
    await eventually(lambda: memory.documents.all_read, 30)
    found = await memory.passages_about("router")
    assert found == ["[manual.pdf > p. 2]\nRestart the routers at noon"]
    assert (await memory.passages_about("part159"))[0].startswith("[long.md > part159]")
    (docs / "long.md").unlink()
    assert not await memory.passages_about("filler")


def test_trailing_spaces_and_a_fence_inside_a_fence_change_nothing(docs):
    (docs / "a.md").write_text("# A \n```  \n```sh\n# B\n``` \nend", encoding="utf-8")
    assert passages(docs / "a.md") == [("A", "```\n```sh\n# B\n```\nend")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("＃　運用\n本文\n##　復旧 ##\n手順", [("運用", "本文"), ("運用 > 復旧", "手順")]),
        ("---\ntitle: x\n---\n# A\nbody", [("", "---\ntitle: x\n---"), ("A", "body")]),
        ("one\ntwo\n---\nthree", [("", "one\ntwo\n---\nthree")]),
        ("# A\n## only a title\n# B", [("A > only a title", "only a title"), ("B", "B")]),
        ("- step\n  ```\n  # note\n  ```", [("", "- step\n  ```\n  # note\n  ```")]),
    ],
)
def test_headings_are_found_as_people_write_them(docs, text, expected):
    (docs / "a.md").write_text(text, encoding="utf-8")
    assert passages(docs / "a.md") == expected


async def test_a_saved_file_is_indexed_without_a_search_or_a_timer(start_bridge, docs):
    documents = (await start_bridge(kb={"paths": [str(docs)]})).services.memory.documents
    await eventually(lambda: documents.all_read)
    for count, folder in enumerate([docs, docs / "new", docs / "new"], 1):
        await asyncio.sleep(0.3)  # For the watcher to take up the folders of the last scan.
        folder.mkdir(exist_ok=True)
        (folder / f"{count}.md").write_text("Restart the routers", encoding="utf-8")
        await eventually(lambda count=count: documents.count() == count)


async def test_keys_are_never_indexed_and_unreadable_files_are_named(start_bridge, docs, tmp_path):
    (docs / ".git").mkdir()
    for name in [
        ".env.md",
        ".git/notes.md",
        "id_ed25519.txt",
        "api_key.txt",
        "host.pem",
        "../out.md",
    ]:
        (docs / name).write_text("venus hunter2", encoding="utf-8")
    links = ["link.md"] if os.name == "posix" else []  # Windows reserves links for administrators.
    for name in links:
        (docs / name).symlink_to(tmp_path / "out.md")
    (docs / "pasted.md").write_text("venus\n-----BEGIN OPENSSH PRIVATE KEY-----", encoding="utf-8")
    (docs / "broken.pdf").write_bytes(b"%PDF-1.7 venus")
    (docs / "binary.txt").write_bytes(bytes(range(256)))
    (docs / "good.md").write_text(f"venus uses sk-{'a1' * 12}", encoding="utf-8")
    bridge = await start_bridge(kb={"paths": [str(docs), str(tmp_path / "missing")]})
    await eventually(lambda: bridge.services.memory.documents.all_read, 30)
    assert await bridge.services.memory.passages_about("venus") == [
        "[good.md]\nvenus uses [masked]"
    ]
    status = await bridge.say("状態")
    assert all(
        name in status for name in ["pasted.md", "broken.pdf", "binary.txt", *links, "missing"]
    )


async def test_without_documents_kb_says_how_to_add_them(bridge, model):
    model.script("<kb>手順</kb>")
    assert "[kb]" in await bridge.say("手順は？")


def test_a_file_is_left_out_only_if_its_name_says_that_it_holds_secrets():
    secret = "passwords,Secrets,パスワード,ﾊﾟｽﾜｰﾄﾞ一覧,wifi-password 2024,github-recovery-codes"
    secret += ",api_key,ssh keys (1),id_ed25519,server.key,バックアップコード,credentials_old"
    plain = "hot keys,ups-key,keyboard,password-policy,reset-password,パスワードの変更手順,backup"
    assert [name for name in secret.split(",") if not names_a_secret_file(name)] == []
    assert [name for name in plain.split(",") if names_a_secret_file(name)] == []


async def test_kb_gives_the_model_no_secret_and_status_names_what_is_left_out(
    start_bridge, model, docs
):
    (docs / "secrets").mkdir()
    for name in ("passwords.md", "secrets/cloud.md"):
        (docs / name).write_text("nextcloud hunter2", encoding="utf-8")
    notes = "# nextcloud token=hunter2\nDB_PASS=hunter2\npostgres://nc:hunter2@db"
    (docs / "cloud.md").write_text(notes, encoding="utf-8")
    bridge = await start_bridge(kb={"paths": [str(docs)]})
    model.script("<kb>nextcloud</kb>")
    await bridge.say("設定は？")
    assert "postgres://nc:[masked]@db" in model.last.last_user
    assert "hunter2" not in model.last.raw
    assert "passwords.md, secrets/cloud.md" in await bridge.say("状態")


async def test_secrets_that_an_earlier_release_indexed_are_erased(start_bridge, home, docs):
    (docs / "cloud.md").write_text("nextcloud DB_PASS=zqhunter", encoding="utf-8")
    (docs / "passwords.md").write_text("nextcloud zqhunter", encoding="utf-8")
    home.mkdir(exist_ok=True)
    with closing(sqlite3.connect(home / FILE_NAME)) as db, db:
        for script in sorted(MIGRATIONS.glob("*.sql"))[:5]:
            db.executescript(script.read_text(encoding="utf-8"))
        db.executescript("PRAGMA user_version = 5; PRAGMA secure_delete = ON")
        for row, file in enumerate(next(find_documents(docs, {}))):
            text = (docs / file.name).read_text(encoding="utf-8")
            db.execute(
                "INSERT INTO documents VALUES (?, ?, ?, NULL)", (file.path, file.name, file.stamp)
            )
            db.execute("INSERT INTO passages VALUES (?, ?, '', ?)", (row, file.path, text))
            db.execute("INSERT INTO passages_terms (rowid, terms) VALUES (?, ?)", (row, text))
    bridge = await start_bridge(kb={"paths": [str(docs)]})
    found = await bridge.services.memory.passages_about("nextcloud")
    assert found == ["[cloud.md]\nnextcloud DB_PASS=[masked]"]
    with closing(sqlite3.connect(home / FILE_NAME)) as db:
        assert b"zqhunter" not in db.serialize()


@pytest.mark.parametrize(
    ("mount", "leaves_mount_point"), [("", False), ("", True), ("nas", True)], ids=str
)
async def test_an_unmounted_folder_keeps_its_index_and_is_said_to_be_away(
    start_bridge, model, docs, tmp_path, mount, leaves_mount_point
):
    note = docs / "nas" / "net" / "notes.md"
    note.parent.mkdir(parents=True)
    note.write_text("Restart the routers at noon", encoding="utf-8")
    bridge = await start_bridge(kb={"paths": [str(docs)]})
    about = bridge.services.memory.passages_about
    assert await about("router")

    await unmount(bridge, docs / mount, tmp_path / "share", leaves_mount_point=leaves_mount_point)
    for _ in range(2):
        model.script("<kb>router</kb>")
        assert "見当たらない" in await bridge.say("ルーターは？")
        assert "at noon" in model.last.last_user
    assert f"{docs / mount}（見当たらないよ" in await bridge.say("状態")

    if leaves_mount_point:  # Windows keeps a removed folder's name for as long as it is watched.
        await unmount(bridge, docs / mount, tmp_path / "mount point")
    (tmp_path / "share").rename(docs / mount)
    note.unlink()
    assert not await about("router")
    assert "見当たらない" not in await bridge.say("状態")


async def unmount(bridge, folder, target, *, leaves_mount_point=False):
    """Between scans, since a real unmount is one step, and Windows cannot move an open folder."""
    await eventually(lambda: bridge.services.scheduler.idle)
    folder.rename(target)
    if leaves_mount_point:
        folder.mkdir()


async def test_only_the_outermost_folder_stays_named_as_away(start_bridge, docs, tmp_path):
    share = docs / "nas"
    share.mkdir(parents=True)
    (share / "notes.md").write_text("Restart the routers at noon", encoding="utf-8")
    bridge = await start_bridge(kb={"paths": [str(docs)]})
    memory = bridge.services.memory
    assert await memory.passages_about("router")
    await unmount(bridge, share, tmp_path / "share", leaves_mount_point=True)
    assert await memory.passages_about("router") and memory.documents.away() == [str(share)]
    await unmount(bridge, docs, tmp_path / "disk")
    assert await memory.passages_about("router") and memory.documents.away() == [str(docs)]


async def test_a_folder_that_is_unmounted_during_a_scan_keeps_its_index(
    start_bridge, docs, tmp_path, monkeypatch
):
    (share := docs / "nas").mkdir(parents=True)
    (share / "notes.md").write_text("Restart the routers at noon", encoding="utf-8")
    bridge = await start_bridge(kb={"paths": [str(docs)]})
    memory = bridge.services.memory
    assert await memory.passages_about("router")
    await eventually(lambda: bridge.services.scheduler.idle)
    is_readable = discovery.is_readable

    def unmount_once_listed(name):
        if not (tmp_path / "share").exists():
            share.rename(tmp_path / "share")
            share.mkdir()
        return is_readable(name)

    monkeypatch.setattr(discovery, "is_readable", unmount_once_listed)
    for _ in range(2):
        assert await memory.passages_about("router")
    assert memory.documents.away() == [str(share)]


def test_folder_identities_move_from_the_state_table_to_their_own(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as old, old:
        for script in sorted(MIGRATIONS.glob("*.sql"))[:5]:
            old.executescript(script.read_text(encoding="utf-8"))
        old.execute("PRAGMA user_version = 5")
        folders = '{"/docs": "1 2", "/docs/new": null}'
        old.execute("INSERT INTO state VALUES ('document_folders', ?)", (folders,))
    with closing(Database(tmp_path / FILE_NAME)) as db:
        assert dict(db.read("SELECT * FROM document_folders")) == {"/docs": "1 2"}
