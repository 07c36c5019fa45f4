# SPDX-License-Identifier: GPL-2.0
"""The spellings of sizes and times that perfbuf takes, and its version."""

import re
import subprocess
from datetime import datetime

import pytest

import image
from image import SECOND, perfbuf
from rig.base.common import CHECKOUT

NOW = "2024-03-31T12:30:15+02:00"  # a Sunday, on which summer time began in Berlin
# It prints what parse.c makes of its argument, at the time that $NOW gives.
PROGRAM = r"""
#include <time.h>
#include "util/parse.h"

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    *now = (struct timespec){ atoll(getenv("NOW")) };
    return 0;
}

int main(int argc, char **argv)
{
    unsigned long long value;

    if (!(strcmp(argv[1], "size") ? parse_time : parse_size)(argv[2], &value))
        return 1;
    return printf("%llu", value) < 0;
}
"""


def nanoseconds(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000) * SECOND // 1000


@pytest.fixture(scope="module")
def value(tmp_path_factory):
    program, built = tmp_path_factory.mktemp("value") / "value", image.tool_directory()
    source = CHECKOUT / "tools/perfbuf"
    subprocess.run(["gcc", *image.SANITIZE, "-D_GNU_SOURCE", f"-I{source}", f"-I{source}/include",
                    f"-I{built}/uapi", "-o", program, "-xc", "-", "-xnone",
                    *(built / "util" / name for name in ("parse.o", "util.o", "out.o")),
                    "-Wl,--wrap=clock_gettime"],
                   input=PROGRAM, text=True, check=True, timeout=120)

    def parse(kind, text):
        done = subprocess.run([program, kind, text], capture_output=True, text=True,
                              timeout=60, env={**image.ENVIRONMENT, "TZ": "Europe/Berlin",
                                               "NOW": str(nanoseconds(NOW) // SECOND)})
        assert done.returncode in (0, 1), done.stderr
        return None if done.returncode else int(done.stdout)

    return parse


@pytest.mark.parametrize("size, spellings", [
    (1 << 20, ["1M", "1m", "1MB", "1mb", "1MiB", "1Mi", "1 MiB", " 1 M ", "1024K", "1024 kB",
               "1048576", "1048576B", "1048576 bytes", "01M", "1.0M"]),
    (3 << 29, ["1.5G", "1.5 GiB", "1536M"]), (103, ["0.1K"]), (0, ["0", "0K", "off", "OFF"]),
    (None, ["", "M", "1X", "1MM", "1iB", "1M1", "-1M", "1,5M", "1,024", "1.5", "1 024", "offM",
            "99999999999G"])])
def test_sizes(value, size, spellings):
    assert {text: value("size", text) for text in spellings} == dict.fromkeys(spellings, size)


@pytest.mark.parametrize("time, spellings", [
    (NOW, ["now", " Now ", "0s", "12:30:15", "@1711881015"]),
    ("2024-03-31T00:00+01:00", ["today", "TODAY", "2024-03-31", "00:00", "Mar 31", "12am"]),
    ("2024-03-30T00:00+01:00", ["yesterday", "2024/03/30", "Sat 2024-03-30", "30 March 2024",
                                "March 30, 2024"]),
    ("2024-04-01T00:00+02:00", ["tomorrow", "2024-4-1"]),
    ("2023-04-01T00:00+02:00", ["Apr 1", "1 april"]),
    ("2024-03-31T00:00+00:00", ["today UTC", "2024-03-31 utc", "2024-03-31T00:00Z"]),
    ("2024-03-30T14:00+01:00", [
        "yesterday 14:00", "yesterday 2pm", "Mar 30 14:00:00", "Sat 2024-03-30 14:00:00 CET",
        "2024-03-30T14:00", "2024-03-30 13:00 UTC", "2024-03-30 09:00 America/New_York",
        "2024-03-30T18:30:00+05:30", "2024-03-30 10:00 -03", "Sat, 30 Mar 2024 14:00:00 +0100"]),
    ("2024-03-30T14:00:01.250+01:00", ["2024-03-30 14:00:01.250000 +0100", "@1711803601.25"]),
    ("2023-10-29T02:30+02:00", ["2023-10-29 02:30 CEST"]),
    ("2023-10-29T02:30+01:00", ["2023-10-29 02:30 CET"]),
    ("2024-03-31T11:30:15+02:00", ["1h", "-1h", "1h ago", "1 hour ago", "60m", "60 Minutes Ago",
                                   "-3600 sec"]),
    ("2024-03-31T11:00:15+02:00", ["1h30m", "1h 30min ago", "-1 hour 30 minutes", "1.5h"]),
    ("2024-03-17T10:30:15+00:00", ["2w", "2 weeks ago", "14d", "14 days ago"]),
    ("2024-03-01T00:00:15+00:00", ["1M", "1 month ago"]),
    ("2023-04-01T04:30:15+00:00", ["1y", "12 months ago"]),
    ("2024-03-31T12:35:15+02:00", ["+5min"]), ("1970-01-01T00:00+00:00", ["100y", "1960-01-01"]),
    (None, ["", "5", "ago", "1h later", "+1h ago", "1 fortnight", "todays", "now now", "25:00",
            "2023-02-29", "Mon 2024-03-30", "today Mars/Olympus", "today Europe", "2024-03-30 14",
            "UTC", "999999y"])])
def test_times(value, time, spellings):
    assert {text: value("time", text) for text in spellings} == dict.fromkeys(
        spellings, time and nanoseconds(time))


@pytest.mark.parametrize("date", ["01/02/2024", "1.2.2024 13:00", "24-02-01"])
def test_an_ambiguous_date_is_refused(date):
    assert f"'{date}' does not say which part is the day; write YYYY-MM-DD" in perfbuf(
        "show", "mce", "--since", date, status=2).stderr


def test_a_zone_in_since_does_not_change_the_times_that_are_printed(tmp_path):
    done = perfbuf("show", image.errors(5).save(tmp_path / "log"), "--since",
                   "2023-11-15 07:13:24 Asia/Tokyo", env={"TZ": "XXX-2"})
    assert [line[11:19] for line in done.stdout.splitlines()] == ["00:13:24", "00:13:25"]


@pytest.mark.parametrize("arguments, message", [
    ("start pt --size off --user", "--size off removes the log"),
    ("run --size off true", "not a size"), ("run --size 1.5GiB true", "up to 1G"),
    ("run --size 1MiB", "COMMAND is missing")])
def test_which_sizes_a_verb_takes(arguments, message):
    assert message in perfbuf(*arguments.split(), status=2).stderr.split("\n")[0]


def test_version():
    assert re.fullmatch(r"perfbuf \d+\.\d+ \(image format 1\)\n", perfbuf("--version").stdout)
