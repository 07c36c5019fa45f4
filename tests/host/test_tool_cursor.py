# SPDX-License-Identifier: GPL-2.0
"""The file of perfbuf show --cursor: links to it, two readers of it, and editors' line ends."""

import os
import subprocess

import pytest

import image
from image import errors, objects, perfbuf


def news(log, cursor):
    return [each["seq"] for each in objects("show", log, "--cursor", cursor)]


@pytest.mark.parametrize("exists", [False, True], ids=["dangling", "existing"])
def test_a_symbolic_link_stays_and_its_target_moves_on(tmp_path, exists):
    log, link, target = errors(2).save(tmp_path / "log"), tmp_path / "link", tmp_path / "state/c"
    target.parent.mkdir()
    link.symlink_to("state/c")
    assert news(log, target if exists else link) == [0, 1]
    assert news(errors(4).save(log), link) == [2, 3]
    assert news(errors(5).save(log), target) == [4]
    assert os.readlink(link) == "state/c" and os.listdir(target.parent) == ["c"]


@pytest.mark.parametrize("lines", [1, 5000], ids=["before an update", "after an update"])
def test_a_second_reader_is_refused_and_the_first_goes_on(tmp_path, lines):
    """The first cannot finish while its output is not read."""
    log, cursor = errors(6000, size=2 << 20).save(tmp_path / "log"), tmp_path / "cursor"
    (tmp_path / "link").symlink_to(cursor)
    with subprocess.Popen(image.command("show", log, "--json", "--cursor", cursor), text=True,
                          stdout=subprocess.PIPE, env=image.ENVIRONMENT) as first:
        text = "".join(first.stdout.readline() for _ in range(lines))
        for name in cursor, tmp_path / "link":
            second = perfbuf("show", log, "--cursor", name, status=1)
            assert f"{name}: another reader is using this cursor" in second.stderr
            assert second.stdout == ""
        text += first.stdout.read()
    assert first.returncode == 0
    assert [each["seq"] for each in image.parse(text)] == list(range(6000))
    assert news(log, cursor) == []


@pytest.mark.parametrize("edit", [
    pytest.param(lambda text: text.replace(b"\n", b"\r\n"), id="CRLF"),
    pytest.param(lambda text: b"\xef\xbb\xbf" + text, id="BOM"),
    pytest.param(lambda text: text.rstrip(), id="no final newline"),
    pytest.param(lambda text: text.replace(b"\n", b" \t\n\n"), id="blanks")])
def test_a_cursor_that_an_editor_saved_reads_as_a_clean_one(tmp_path, edit):
    log, clean, edited = errors(2).save(tmp_path / "log"), tmp_path / "clean", tmp_path / "edited"
    news(log, clean)
    edited.write_bytes(edit(clean.read_bytes()))
    done = perfbuf("show", errors(3).save(log), "--json", "--cursor", edited)
    assert [each["seq"] for each in image.parse(done.stdout)] == news(log, clean) == [2]
    assert done.stderr == "" and edited.read_bytes() == clean.read_bytes()


@pytest.mark.parametrize("line", ["key 8 1 0", "key 8 1 0 0 more", "key 7 1 0 0", "\0\0\0\0"])
def test_damage_is_told_by_its_line(tmp_path, line):
    (tmp_path / "c").write_text(f"perfbuf cursor 1\r\n\r\n{line}")
    done = perfbuf("show", errors(1).save(tmp_path / "log"), "--cursor", tmp_path / "c", status=1)
    assert "/c: the cursor file is damaged at line 3" in done.stderr


def test_a_file_under_the_temporary_name_stays(tmp_path):
    path = image.ticks(3).save(tmp_path / "cursor.new")
    before = path.read_bytes()
    done = image.perfbuf("show", path, "--cursor", tmp_path / "cursor", status=1)
    assert "cursor.new is in the way" in done.stderr and path.read_bytes() == before
