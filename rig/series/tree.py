# SPDX-License-Identifier: GPL-2.0
"""A full git work tree of the kernel: a tag 'base', and one commit for each patch."""

from pathlib import Path

from rig.base import cache, step
from rig.base.common import File, RigError, digest, read_file, say, write_file
from rig.series import git, series, writeback


def _import(base: Path, tree: Path) -> None:
    step.run("copy the kernel source", ["cp", "-a", "--reflink=auto", f"{base}/.", tree])
    # Debian's .gitignore ends by ignoring everything, which would hide new files.
    if ignore := read_file(tree / ".gitignore"):
        write_file(tree / ".gitignore", File(ignore.data.replace(b"\n/*\n", b"\n")))
    say("  import it into git")
    git.init(tree)
    # With this threshold the files stream into one pack.
    git.git(tree, "-c", "core.bigFileThreshold=1", "add", "--force", "--all")
    git.git(tree, *git.as_author(), "commit", "--quiet", "--message=Pristine source")
    git.git(tree, "tag", "base")


def update(checkout: Path, base: Path, tree: Path) -> None:
    """Create the tree, or bring it up to date with the checkout if that loses nothing."""
    if not tree.exists() or not any(tree.iterdir()):
        cache.create(tree, lambda partial: _import(base, partial))
    unsaved, _ = writeback.plan(checkout, tree)
    if unsaved:
        raise RigError(f"{tree} has work that 'make writeback' has not saved:\n  "
                       + "\n  ".join(unsaved))
    before = {path: read_file(checkout / path) for path in _patch_paths(checkout)}
    applied = series.assemble(checkout, lambda path: git.read(tree, "base", path))
    tip = git.commit(tree, git.text(tree, "rev-parse", "base^{commit}"), applied.commits())
    git.git(tree, "reset", "--quiet", "--hard", tip)
    names, files = writeback.render(checkout, tree,
                                    {each.subject: each.name for each in applied.patches})
    writeback.Agreement(
        names, {path: digest(file) for path, file in files.items()},
        {path: digest(before.get(path, file)) for path, file in files.items()}).save(tree)


def _patch_paths(checkout: Path) -> list[str]:
    return [str(path.relative_to(checkout)) for path in (checkout / "patches").rglob("*")]
