# SPDX-License-Identifier: GPL-2.0
"""make install of the tool, and what an operator or a programmer then has."""

import os
import re
import subprocess
import textwrap

import pytest

import image
from dumpfile import Dump
from fuzz import seeds
from rig.base.common import CHECKOUT


def run(*command, **variables):
    return subprocess.run(command, env=image.ENVIRONMENT | variables, check=True, text=True,
                          stdout=subprocess.PIPE, timeout=600).stdout


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """From the objects that the other tests have built."""
    root = tmp_path_factory.mktemp("root")
    run("make", "-s", "-C", CHECKOUT / "tools/perfbuf", "install", "PREFIX=/opt/pb",
        f"O=../../{image.tool_directory().relative_to(CHECKOUT)}", f"DESTDIR={root}", MAKEFLAGS="")
    return root


def test_all_is_under_the_prefix_and_nothing_names_the_destdir(root):
    files = {str(path.relative_to(root / "opt/pb")): path.read_bytes()
             for path in root.rglob("*") if path.is_file()}
    assert {"bin/perfbuf", "bin/perfbuf-check-hardware", "lib/libperfbuf.a", "include/perfbuf.h",
            "share/man/man1/perfbuf.1", "share/man/man3/libperfbuf.3"} <= set(files)
    assert b"ExecStart=/opt/pb/bin/perfbuf " in files["lib/systemd/system/perfbuf-mce.service"]
    assert not [name for name, data in files.items() if os.fsencode(root) in data]


def test_the_example_of_the_manual_page_builds_with_pkg_config(root, tmp_path):
    page = (CHECKOUT / "tools/perfbuf/Documentation/libperfbuf.rst").read_text()
    (tmp_path / "example.c").write_text(
        textwrap.dedent(page.partition("in a log::")[2].partition("SEE ALSO")[0]))
    flags = run("pkg-config", "--cflags", "--libs", "libperfbuf",
                *(f"--define-variable={name}dir={root}/opt/pb/{name}"
                  for name in ("lib", "include")), PKG_CONFIG_PATH=f"{root}/opt/pb/lib/pkgconfig")
    run("gcc", "-Wall", "-Werror", *image.SANITIZE, tmp_path / "example.c", "-o",
        tmp_path / "example", *flags.split())
    image.mce_image().write(image.mce(0)).save(tmp_path / "cpu0")
    assert "libperfbuf.so.1" in run("readelf", "-d", tmp_path / "example")
    assert run(tmp_path / "example", tmp_path / "cpu0",
               LD_LIBRARY_PATH=f"{root}/opt/pb/lib") == f"{image.CORRECTED:#x}\n"


@pytest.mark.parametrize("header, call", [
    ("perfbuf.h", "perfbuf_log_open(argv[1])"), ("perfbuf_dump.h", "perfbuf_dump_open(argv[1])"),
    ("perfbuf_process.h", "perfbuf_process_open(argv[1], 0)")])
def test_a_program_links_statically_as_its_header_says(root, tmp_path, header, call):
    prefix, program, path = root / "opt/pb", tmp_path / "program", tmp_path / "input"
    libraries = re.search(r"Link with (.*?)\.", (prefix / "include" / header).read_text())[1]
    (tmp_path / "program.c").write_text(
        f"#include <{header}>\nint main(int argc, char **argv) {{ return !{call}; }}\n")
    run("gcc", *image.SANITIZE, f"-I{prefix}/include", f"-I{prefix}/include/perfbuf",
        f"-L{prefix}/lib", tmp_path / "program.c", "-o", program,
        *libraries.replace("-lperfbuf", "-l:libperfbuf.a").split())
    buffer = image.errors(1)
    path.write_bytes({"perfbuf.h": buffer.bytes(),
                      "perfbuf_dump.h": seeds.flatten(seeds.as_kdump(Dump().add("a", buffer))),
                      "perfbuf_process.h": seeds.note("PERF", 1, buffer.bytes())}[header])
    run(program, path)


def test_the_library_keeps_to_its_prefix(root):
    names = run("nm", "-gj", "--defined-only", root / "opt/pb/lib/libperfbuf.a").split()
    assert "perfbuf_error" in names
    assert not [name for name in names if not name.startswith(("perfbuf_", "__odr_asan"))]


def test_the_shared_object_has_just_the_calls_of_the_headers_and_takes_no_signal(root):
    prefix = root / "opt/pb"
    declared = {name for header in prefix.glob("include/*.h") for name in re.findall(
        r"^(?!static)\w.*?\b(perfbuf_\w+)\(", header.read_text(), re.M)}
    library = prefix / "lib/libperfbuf.so"
    exported = set(run("nm", "-Dj", "--defined-only", library).split())
    versioned = {name.partition("@@LIBPERFBUF_")[0] for name in exported if "@@" in name}
    assert len(declared) > 40 and versioned == declared
    assert not [name for name in exported if "@@" not in name and "LIBPERFBUF_" not in name]
    assert not re.findall(r"\b(?:signal|sigaction|sigprocmask)\b", run("nm", "-Du", library))


@pytest.mark.parametrize("line, offered", [
    ("st", ["start", "stop"]), ("show --s", ["--severity", "--since", "--summary", "--symfs"]),
    ("save mce -o a", ["a $(b)"]), ("show a", ["a $(b)"]), ("stop a", []),
    ("show --cpu a", []), ("run -- perfbuf-c", ["perfbuf-check-hardware"]),
    ("run -- true --p", []),
])
def test_completion(root, tmp_path, line, offered):
    (tmp_path / "a $(b)").touch()
    text = run("bash", "-c", f"""cd "$1"; . "$2"; COMP_WORDS=(perfbuf {line})
               COMP_CWORD={len(line.split())}; _perfbuf; printf '%s\\n' "${{COMPREPLY[@]}}" """,
               "bash", tmp_path, root / "opt/pb/share/bash-completion/completions/perfbuf",
               PATH=f"{root}/opt/pb/bin:/usr/bin")
    assert sorted(filter(None, text.splitlines())) == offered
