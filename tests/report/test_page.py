import html.parser
import os
import re
import shutil
import subprocess

import pytest
from matplotlib.image import imread

from monster.cli.app import run
from monster.report.sections import SECTIONS
from tests import labs
from tests.replay import T0, job
from tests.report.site import NASTY


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = [], set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links |= {value for name, value in attributes if re.search("href|src", name) and value[0] != "#"}

    def handle_data(self, data):
        self.text += data if self.tags[-1:] != ["style"] else ""


def write(db, path, *more):
    assert run(["report", "--database-url", db.url, "--timezone", "UTC", "-o", str(path), *more]) == 0
    return Page(path.read_text(encoding="utf-8"))


def chromium(folder, *arguments):
    """With every name and address out of reach."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    flags += "--disable-component-update --disable-sync --enable-logging=stderr --window-size=1000,1400"
    command = [program or labs.unavailable("the browser test needs Chromium"), *flags.split()]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}/profile"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    return subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=90, check=True)


def test_a_browser_shows_and_prints_it_with_no_network(site, tmp_path):
    file = tmp_path / "report.html"
    write(site, file)
    outputs = [f"--screenshot={tmp_path}/page.png", f"--print-to-pdf={tmp_path}/page.pdf", "--dump-dom"]
    done = chromium(tmp_path, *outputs, file.as_uri())
    # Whatever the page tried to load or run would be refused there.
    assert "CONSOLE" not in done.stderr
    page = Page(done.stdout)
    assert (page.tags.count("h2"), page.tags.count("svg"), page.links) == (len(SECTIONS), 4, {"data:,"})
    assert not {"script", "img"} & set(page.tags)
    shown = NASTY.replace("\u202e", r"\u202e")
    for sentence in (f"largest account, {shown},", f"reason was “{shown}”", f"Partition {shown}: CPUs"):
        assert sentence in page.text
    assert "GPU-hours" not in page.text
    pixels = (imread(tmp_path / "page.png")[..., :3] * 255).round()
    assert (pixels == (0x21, 0x66, 0xAC)).all(axis=2).sum() > 5000
    assert 2 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) <= 4


@pytest.mark.parametrize(
    "flags",
    [
        ["--from", "2026-03-06", "--to", "2026-03-07"],
        ["--from", "1970-02"],
        ["--partition", "spare"],
        ["--partition", NASTY, "--from", "2026-03-29", "--to", "2026-03-30", "--timezone=Europe/Paris"],
    ],
)
def test_no_scope_leaves_a_hole_in_the_page(site, tmp_path, flags):
    path = tmp_path / "report.html"
    assert run(["report", "--database-url", site.url, "-o", str(path), *flags]) == 0
    page = Page(path.read_text(encoding="utf-8"))
    assert (page.tags.count("h2"), re.findall(r"\b(?:None|nan|inf)\b", page.text)) == (len(SECTIONS), [])


def test_accounting_alone(imported, tmp_path):
    page = write(imported, tmp_path / "report.html")
    assert (page.text.count("Left out"), page.tags.count("svg"), "July 1997" in page.text) == (5, 2, True)


def test_a_single_poll(db, slurm, rig, tmp_path):
    slurm.show(jobs=[job(1)])
    rig.poll(T0)
    assert "too little history" in write(db, tmp_path / "report.html").text


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        (["--from", "2026-06"], "runs from 2026-01-05 00:00 to 2026-04-13"),
        (["--to", "2025"], "nothing is stored"),
        (["--from", "2026-03", "--to", "2026-02"], "must be later"),
        (["--partition", "gpu"], "spare"),
        (["--target", "0.8"], "target_percent"),
        (["--cpu-rate", "nan"], "cpu_rate"),
    ],
)
def test_what_is_refused(site, capsys, flags, hint):
    assert run(["report", "--database-url", site.url, "--timezone", "UTC", *flags]) == 2
    out, err = capsys.readouterr()
    assert (out, hint in err) == ("", True)
