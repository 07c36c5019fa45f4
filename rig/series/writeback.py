# SPDX-License-Identifier: GPL-2.0
"""Write a work tree's commits back to the checkout.

The tree remembers how each file and patch looked on both sides when the two
last agreed. Only what the tree has changed since is written, and it is an
error if the checkout has changed that too.
"""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rig.base.common import BASES, File, Files, RigError, digest, read_file, write_file
from rig.series import git, patch

ABSENT = digest(None)


@dataclass
class Agreement:
    names: dict[str, str] = field(default_factory=dict)     # subject: patch name, in order
    tree: dict[str, str] = field(default_factory=dict)      # path: digest on the tree's side
    checkout: dict[str, str] = field(default_factory=dict)  # path: digest on the checkout's

    @staticmethod
    def _path(tree: Path) -> Path:
        return Path(git.text(tree, "rev-parse", "--absolute-git-dir")) / "perfbuf.json"

    @classmethod
    def load(cls, tree: Path) -> "Agreement":
        file = read_file(cls._path(tree))
        return cls(**json.loads(file.data)) if file else cls()

    def save(self, tree: Path) -> None:
        write_file(self._path(tree), File(json.dumps(asdict(self)).encode()))


def _check_clean(tree: Path) -> None:
    try:
        git.git(tree, "merge-base", "--is-ancestor", "refs/tags/base", "HEAD")
    except RigError:
        raise RigError(f"{tree}: not a git tree whose HEAD descends from a tag 'base'") from None
    state = Path(git.text(tree, "rev-parse", "--absolute-git-dir"))
    if any((state / name).exists() for name in ("rebase-merge", "rebase-apply", "BISECT_LOG")):
        raise RigError(f"{tree}: finish the rebase, am or bisect first")
    if status := git.text(tree, "status", "--short"):
        raise RigError(f"{tree} has uncommitted changes:\n{status}")
    if git.text(tree, "rev-list", "--merges", "base..HEAD"):
        raise RigError(f"{tree}: a series cannot hold a merge")


def _base(tree: Path) -> str:
    return patch.base_of(git.read(tree, "base", "Makefile"))


def _as_ports(checkout: Path, base: str, patches: list[patch.Patch]) -> Files:
    listed = [patch.name_on(line, base) for line in patch.series_lines(checkout)]
    if patches and [each.name for each in patches] != [name for name in listed if name]:
        raise RigError(f"the tree of {base} does not have the patches of {patch.SERIES}. Add and "
                       f"reorder them on {BASES[0]}; mark one that {base} lacks [{BASES[0]}]")
    ports = {f"patches/{base}/{each.name}": patch.port_file(checkout, each) for each in patches}
    return {path: file for path, file in ports.items() if file}


def _insertions(tree: Path, commit: str, subject: str, path: str) -> list[tuple[str, str]]:
    """The runs of lines that a commit inserts into a file that an earlier one adds."""
    diff = git.git(tree, "diff-tree", "-r", "--no-commit-id", "-U0", commit, "--", path).decode()
    hunks = re.split(r"(?m)^@@ .*\n", diff)[1:]
    if not hunks or any(re.search(r"(?m)^[^+]", hunk) for hunk in hunks):
        raise RigError(f"'{subject}' changes {path}, which an earlier patch adds, by more than "
                       "inserting lines; move the change into that patch")
    return [(path, re.sub(r"(?m)^\+", "", hunk)) for hunk in hunks]


def render(checkout: Path, tree: Path, names: dict[str, str]) -> tuple[dict[str, str], Files]:
    """The commits base..HEAD as names by subject, and as files of the checkout."""
    patches = []
    files: Files = {}
    for commit in git.text(tree, "rev-list", "--reverse", "base..HEAD").split():
        subject, _, body = git.text(tree, "log", "-1", "--format=%s%n%b", commit).partition("\n")
        diff_tree = ("diff-tree", "-r", "--no-commit-id", "--no-renames", commit)
        fields = git.text(tree, *diff_tree, "--name-status", "-z").split("\0")
        adds, grows = [], []
        for status, path in zip(fields[::2], fields[1::2]):
            if path in files:
                grows += _insertions(tree, commit, subject, path)
                files[path] = git.read(tree, commit, path)
            elif status == "A":
                if path.split("/")[0] in ("patches", "rig", "tests", "docs", "build"):
                    raise RigError(f"'{subject}' adds {path}, which is not a kernel path")
                adds.append(path)
                files[path] = git.read(tree, commit, path)
        diff = git.git(tree, *diff_tree, "-p", "--diff-filter=a", "--",
                       *(f":(exclude,literal){path}" for path, _ in grows))
        if re.search(rb"^Binary files ", diff, re.M):
            raise RigError(f"'{subject}' edits a binary file")
        new = patch.Patch(names.get(subject) or patch.name_for(subject), subject, body,
                          tuple(adds), re.sub(rb"(?m)^index .*\n", b"", diff),
                          grows=tuple(grows))
        for path in {path for path, _ in grows}:
            patch.shrunk(new, path, files[path] or File(b""))
        patches.append(patch.parse(new.name, new.render()))
    patch.check_distinct(patches)
    if (base := _base(tree)) == BASES[0]:
        files |= {each.path: File(each.render()) for each in patches}
    else:
        files |= _as_ports(checkout, base, patches)
    return {each.subject: each.name for each in patches}, files


def _same(path: str, ours: File | None, theirs: File | None) -> bool:
    """Equal, but for where in a file a patch's hunks fall."""
    if ours and theirs and path.startswith("patches/"):
        return patch.same_diff(ours.data, theirs.data)
    return ours == theirs


def _merge_series(lines: list[str], old: list[str], new: list[str]) -> list[str]:
    """Take the tree's order. A line that only the checkout has stays before its successor."""
    if new == old:
        return lines
    listed = [name for line in lines if (name := patch.name_on(line, BASES[0]))]
    kept = [name for name in listed if name in old and name in new]
    if kept not in ([name for name in order if name in kept] for order in (old, new)):
        raise RigError(f"{patch.SERIES}: reordered in the checkout, and changed in the tree too")
    groups: dict[str, list[str]] = {}
    pending: list[str] = []
    for line in lines:
        name = patch.name_on(line, BASES[0])
        if name in new:
            groups[name], pending = [*pending, line], []
        elif name not in old:
            pending.append(line)
    merged = [line for name in new for line in groups.get(name, [] if name in old else [name])]
    return merged + pending if listed else pending + merged


def plan(checkout: Path, tree: Path) -> tuple[Files, Agreement]:
    """What writing back would write, and what the two sides would then agree on."""
    _check_clean(tree)
    old = Agreement.load(tree)
    known = {each.subject: each.name for each in patch.load(checkout, _base(tree))}
    names, files = render(checkout, tree, known | old.names)
    new = Agreement(names, {path: digest(file) for path, file in files.items()}, dict(old.checkout))
    writes: Files = {}
    conflicts = []
    for path in sorted({*files, *old.tree}):
        ours, theirs = files.get(path), read_file(checkout / path)
        if digest(ours) == old.tree.get(path, ABSENT):
            continue
        if digest(theirs) == old.checkout.get(path, ABSENT):
            writes[path] = theirs = ours
        elif not _same(path, ours, theirs):
            conflicts.append(path)
        new.checkout[path] = digest(theirs)
    if conflicts:
        raise RigError(f"changed both in the checkout and in {tree}; nothing was written. "
                       "Make the two agree:\n  " + "\n  ".join(conflicts))
    if _base(tree) != BASES[0]:
        return writes, new
    lines = patch.series_lines(checkout)
    merged = _merge_series(lines, list(old.names.values()), list(names.values()))
    if merged != lines:
        writes[patch.SERIES] = File("".join(f"{line}\n" for line in merged).encode())
    return writes, new


def write_back(checkout: Path, tree: Path) -> Files:
    """Return what was written."""
    writes, agreement = plan(checkout, tree)
    # Removals go last, so that the series never lists a patch that is gone.
    for path in sorted(writes, key=lambda path: writes[path] is None):
        write_file(checkout / path, writes[path])
    agreement.save(tree)
    return writes
