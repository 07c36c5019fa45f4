# SPDX-License-Identifier: GPL-2.0
"""Assembling the series and writing it back, on a base of three files."""

import shutil
import subprocess

import pytest

from rig.base import base
from rig.base.common import CHECKOUT, File, RigError, read_file, write_file
from rig.build import farm
from rig.series import git, patch, postings, series, tree, writeback

CORE = "".join(f"line {number}\n" for number in range(40))


def put(root, path, text):
    write_file(root / path, File(text.encode()))


def snapshot(root):
    return {str(path.relative_to(root)): path.read_bytes()
            for path in root.rglob("*") if path.is_file()}


def as_user(repo, *args):
    git.git(repo, "-c", "user.name=test", "-c", "user.email=test@localhost", *args)


class Project:
    """A base, a checkout and a work tree, with two patches written back."""

    def __init__(self, root):
        self.base, self.checkout, self.tree = root / "base", root / "checkout", root / "tree"
        put(self.base, "kernel/core.c", CORE)
        put(self.base, "kernel/Makefile", "obj-y := core.o\n")
        put(self.base, ".gitignore", "*.o\n/*\n!/debian/\n")
        self.checkout.mkdir()
        self.update()
        self.commit("core: Change a line\n\nBecause.\n\nAnd so.",
                    {"kernel/core.c": CORE.replace("line 20", "twenty")})
        self.commit("new: Add it",
                    {"kernel/new.c": "new\n", "kernel/Makefile": "obj-y := core.o new.o\n"})
        self.write_back()

    def commit(self, message, files):
        """With no message, amend the last commit."""
        for path, text in files.items():
            put(self.tree, path, text)
        git.git(self.tree, "add", "--all")
        as_user(self.tree, "commit", *(["-m", message] if message else ["--amend", "--no-edit"]))

    def update(self):
        tree.update(self.checkout, self.base, self.tree)

    def write_back(self):
        return writeback.write_back(self.checkout, self.tree)

    def add_by_hand(self):
        put(self.checkout, "tools/tool.c", "tool\n")
        put(self.checkout, "patches/mine.patch", "Subject: tool: Add\n---\nAdds: tools/tool.c\n")
        with (self.checkout / patch.SERIES).open("a") as listing:
            listing.write("# Tools\nmine.patch\n")

    def refuses(self, action, message):
        before = snapshot(self.checkout)
        with pytest.raises(RigError, match=message):
            action()
        assert snapshot(self.checkout) == before


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PERFBUF_CACHE", str(tmp_path / "cache"))
    return Project(tmp_path)


def test_each_line_has_one_home(project):
    files = snapshot(project.checkout)
    assert files.pop("patches/core-change-a-line.patch").startswith(
        b"Subject: core: Change a line\n\nBecause.\n\nAnd so.\n---\n\ndiff --git a/kernel/core.c")
    assert files == {
        "kernel/new.c": b"new\n",
        "patches/series": b"core-change-a-line.patch\nnew-add-it.patch\n",
        "patches/new-add-it.patch":
            b"Subject: new: Add it\n---\nAdds: kernel/new.c\n\n"
            b"diff --git a/kernel/Makefile b/kernel/Makefile\n"
            b"--- a/kernel/Makefile\n+++ b/kernel/Makefile\n"
            b"@@ -1 +1 @@\n-obj-y := core.o\n+obj-y := core.o new.o\n"}


@pytest.mark.parametrize("prologue", ["", "a later\npoint release\n"])
def test_an_unchanged_tree_changes_nothing(project, prologue):
    put(project.base, "kernel/core.c", prologue + CORE)
    shutil.rmtree(project.tree)
    project.update()
    assert (project.tree / "kernel/core.c").read_text() == \
        prologue + CORE.replace("line 20", "twenty")
    assert project.write_back() == {}
    (project.tree / ".git/perfbuf.json").unlink()  # As if the tree had been made with git am.
    assert project.write_back() == {}


def test_work_in_the_checkout_survives(project):
    put(project.checkout, "kernel/new.c", "edited\n")
    project.add_by_hand()
    project.commit("more: Add it", {"kernel/more.c": "more\n"})
    assert set(project.write_back()) == {"kernel/more.c", "patches/more-add-it.patch", patch.SERIES}
    assert patch.series_lines(project.checkout)[2:] == ["more-add-it.patch", "# Tools",
                                                        "mine.patch"]
    project.update()
    assert (project.tree / "kernel/new.c").read_text() == "edited\n"
    project.commit(None, {"tools/tool.c": "better\n"})
    assert set(project.write_back()) == {"tools/tool.c"}


def test_a_change_on_both_sides_is_refused(project):
    put(project.checkout, "kernel/new.c", "checkout\n")
    assert project.write_back() == {}
    project.commit(None, {"kernel/new.c": "tree\n", "kernel/Makefile": "other\n"})
    project.refuses(project.write_back, "(?s)changed both.*kernel/new.c")


def test_dropping_a_commit_drops_its_files_unless_edited(project):
    git.git(project.tree, "reset", "--hard", "HEAD^")
    put(project.checkout, "kernel/new.c", "edited\n")
    project.refuses(project.write_back, "changed both")
    put(project.checkout, "kernel/new.c", "new\n")
    project.write_back()
    assert set(snapshot(project.checkout)) == {patch.SERIES, "patches/core-change-a-line.patch"}
    assert patch.series_lines(project.checkout) == ["core-change-a-line.patch"]


@pytest.mark.parametrize("path", ["kernel/core.c", "kernel/untracked.c"])
def test_a_dirty_tree_is_refused(project, path):
    put(project.tree, path, "dirty\n")
    project.refuses(project.write_back, "uncommitted")
    project.refuses(project.update, "uncommitted")
    assert (project.tree / path).read_text() == "dirty\n"


def test_a_patch_can_insert_lines_into_a_file_that_an_earlier_one_adds(project):
    project.commit("new: Grow it", {"kernel/new.c": "first\nnew\nlast\n"})
    project.write_back()
    assert (project.checkout / "patches/new-grow-it.patch").read_text().endswith(
        "---\nGrows: kernel/new.c\n+first\nGrows: kernel/new.c\n+last\n")

    put(project.checkout, "kernel/new.c", "first\nedited\nlast\n")
    applied = series.on_base(project.checkout, project.base)
    assert [applied.files(count)["kernel/new.c"].data for count in (2, 3)] == [
        b"edited\n", b"first\nedited\nlast\n"]

    put(project.checkout, "kernel/new.c", "first\nedited\n")
    project.refuses(project.update, "grows kernel/new.c by lines that it has 0 times")


def test_a_base_that_lacks_a_patch_lacks_the_lines_that_it_inserts(project):
    put(project.checkout, "kernel/new.c", "new\nmore\n")
    put(project.checkout, "patches/more.patch", "Subject: More\n---\nGrows: kernel/new.c\n+more\n")
    with (project.checkout / patch.SERIES).open("a") as listing:
        listing.write("more.patch [7.3]\n")
    assert series.on_base(project.checkout, project.base).files()["kernel/new.c"].data == b"new\n"


def test_unsaved_commits_are_not_destroyed(project):
    project.commit("core: More", {"kernel/core.c": "unsaved\n"})
    project.refuses(project.update, "has not saved")
    assert (project.tree / "kernel/core.c").read_text() == "unsaved\n"


@pytest.mark.parametrize("message, path, error", [
    ("new: Fix it", "kernel/new.c", "which an earlier patch adds"),
    ("new: Add it", "kernel/core.c", "in the series twice"),
    ("core: Cut\n\nOne\n--- two", "kernel/core.c", "would cut the message"),
    ("rig: Add", "rig/base/step.py", "not a kernel path"),
])
def test_a_commit_that_cannot_be_a_patch_is_refused(project, message, path, error):
    project.commit(message, {path: "other\n"})
    project.refuses(project.write_back, error)


@pytest.mark.parametrize("text, error", [
    ("tool: Add\n", "expected 'Subject"),
    ("Subject: tool: Add\n---\n", "changes nothing"),
    ("Subject: tool: Add\n---\nAdds: tools/absent.c\n", "not in the checkout"),
    ("Subject: tool: Add\n---\nAdds: kernel/new.c\n", "exists by then"),
    ("Subject: tool: Add\n---\nAdds: kernel/core.c\n", "exists by then"),
    ("Subject: tool: Add\n---\nAdds: ../outside\n", "not a plain path"),
    ("Subject: tool: Add\n---\n\ndiff --git a/kernel/core.c b/kernel/core.c\n"
     "--- a/kernel/core.c\n+++ b/kernel/core.c\n@@ -1 +1 @@\n-absent\n+new\n", "does not apply"),
])
def test_a_bad_patch_is_named(project, text, error):
    project.add_by_hand()
    put(project.checkout, "patches/mine.patch", text)
    with pytest.raises(RigError, match=f"patches/mine.patch.*{error}"):
        series.on_base(project.checkout, project.base)


class Port(Project):
    """The same checkout on a base of 7.3, where the line that we change reads otherwise."""

    def __init__(self, project):
        self.checkout = project.checkout
        self.base, self.tree = project.base.with_name("base-7.3"), project.tree.with_name("port")
        shutil.copytree(project.base, self.base)
        put(self.base, "Makefile", "VERSION = 7\nPATCHLEVEL = 3\n")
        put(self.base, "kernel/core.c", CORE.replace("line 20", "line XX"))
        self.refuses(self.update, "core-change-a-line.patch does not apply")
        self.commit("core: Change a line\n\nBecause.\n\nAnd so.",
                    {"kernel/core.c": CORE.replace("line 20", "twenty")})

    def add_the_second(self):
        self.commit("new: Add it",
                    {"kernel/new.c": "new\n", "kernel/Makefile": "obj-y := core.o new.o\n"})


def test_a_port_stores_only_the_diffs_that_differ(project):
    port = Port(project)
    port.add_the_second()
    (path, file), = port.write_back().items()
    assert path == "patches/7.3/core-change-a-line.patch"
    assert file.data.startswith(b"diff --git") and b"-line XX" in file.data
    assert not series.strays(project.checkout)

    old, new = (series.on_base(project.checkout, each.base) for each in (project, port))
    assert old.commits() == new.commits()
    port.update()
    assert not port.write_back() and not project.write_back()


def test_a_patch_is_dropped_from_a_port_by_its_mark(project):
    port = Port(project)
    port.refuses(port.write_back, r"mark one that 7.3 lacks \[6.12\]")
    listing = project.checkout / patch.SERIES
    listing.write_text(listing.read_text().replace("add-it.patch", "add-it.patch [6.12]"))
    port.write_back()
    assert [series.on_base(project.checkout, each.base).added() for each in (project, port)] == [
        ["kernel/new.c"], []]

    listing.write_text(listing.read_text().replace("6.12", "6.13"))
    project.refuses(project.update, r"\[6.13\] is not one of 6.12, 7.3")


def test_the_cover_letter_numbers_the_groups_and_stays_out_of_git_am(project, tmp_path):
    project.add_by_hand()
    listing = project.checkout / patch.SERIES
    listing.write_text(f"# Core\n{listing.read_text()}")
    put(project.checkout, series.COVER_LETTER, "Subject: All of it\n\nFor @BASE@:\n@GROUPS@\n")
    applied = series.on_base(project.checkout, project.base)
    cover = series.cover_letter(project.checkout, applied, "6.12")
    assert len(series.emit(applied, tmp_path / "out", cover)) == 3
    assert ("Subject: [PATCH 0/3] All of it\n\nFor 6.12:\n  1-2       Core\n  3         Tools\n"
            in (tmp_path / "out/0000-cover-letter.txt").read_text())


def test_the_postings_are_numbered_apart_and_add_up_to_the_series(project, tmp_path):
    project.add_by_hand()
    listing = project.checkout / patch.SERIES
    listing.write_text(f"# The core\n{listing.read_text()}")
    applied = series.on_base(project.checkout, project.base)

    def emit():
        return postings.emit(project.checkout, applied, "6.12", tmp_path / "parts")

    def diffs(paths):
        return [path.read_text().partition("diff --git")[2] for path in paths]

    letters = "# The core\nSubject: First\n\nWhy.\n\n"
    put(project.checkout, series.POSTINGS, letters)
    project.refuses(emit, "needs the line '# Tools'")
    put(project.checkout, series.POSTINGS, f"{letters}# Tools\nSubject: Second\n\nHow.\n")
    assert emit() == 2
    first, second = ((tmp_path / "parts" / name / "0000-cover-letter.txt").read_text()
                     for name in ("01-the-core", "02-tools"))
    assert "[PATCH 0/2] First\n\nWhy.\n\nThis stands alone." in first
    assert "[PATCH 0/1] Second\n\nHow.\n\nThis is part 2 of 2" in second
    assert diffs(sorted(tmp_path.glob("parts/*/*.patch"))) == diffs(
        series.emit(applied, tmp_path / "whole"))


def test_a_stray_file_assembles_but_is_reported(project):
    put(project.checkout, "kernel/stray.c", "stray\n")
    applied = series.on_base(project.checkout, project.base)
    assert "kernel/stray.c" not in applied.files()
    project.refuses(lambda: series.refuse_strays(project.checkout), "kernel/stray.c")


def test_the_farm_touches_only_what_changed_and_never_the_base(project):
    before = snapshot(project.base)
    files = series.on_base(project.checkout, project.base).files()
    with farm.workplace(project.base, "test", files) as work:
        assert {path: read_file(work / "source" / path) for path in files} == files
        inode = (work / "source/kernel/core.c").stat().st_ino
    with farm.workplace(project.base, "test", {"kernel/core.c": files["kernel/core.c"]}):
        assert (work / "source/kernel/core.c").stat().st_ino == inode
    with farm.workplace(project.base, "test", {}):
        assert snapshot(work / "source") == before
    assert snapshot(project.base) == before


@pytest.mark.parametrize("packed", [False, True])
def test_another_kernel_version_is_refused(project, monkeypatch, packed):
    put(project.base, "Makefile", "VERSION = 6\nPATCHLEVEL = 11\n")
    tarball = project.base.with_suffix(".tar")
    subprocess.run(["tar", "-cf", tarball, "-C", project.base.parent, "base"], check=True)
    monkeypatch.setenv("KERNEL", str(tarball if packed else project.base))
    with pytest.raises(RigError, match="is Linux 6.11"):
        base.pristine()


@pytest.mark.parametrize("real", [False, True], ids=["small", "ours"])
def test_the_series_applies_with_git_am(project, tmp_path, monkeypatch, real):
    monkeypatch.undo()
    checkout, pristine = (CHECKOUT, base.pristine()) if real else (project.checkout, project.base)
    applied = series.on_base(checkout, pristine)
    repo = tmp_path / "am"
    for path in ["Makefile" if real else ".gitignore", *applied.originals]:
        write_file(repo / path, read_file(pristine / path))
    git.init(repo)
    git.git(repo, "add", "--all", "--force")
    as_user(repo, "commit", "-m", "base")
    as_user(repo, "am", *series.emit(applied, tmp_path / "series"))
    assert {path: read_file(repo / path) for path in applied.files()} == applied.files()
    assert git.text(repo, "log", "--reverse", "--format=%s").splitlines() == \
        ["base", *(each.subject for each in applied.patches)]
