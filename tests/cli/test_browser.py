"""The report in a real browser."""

import html
import json
import re
import shutil

import pytest
from helpers import ODD_NAMES, execute

if not shutil.which("chromium"):
    pytest.skip("needs Chromium", allow_module_level=True)

PROBE = """<iframe src="report.html" width="%d" style="border: 0" onload="
  const page = this.contentDocument, images = [...page.images];
  document.body.textContent = JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    drawn: images.length > 0 && images.every(image => image.naturalWidth > 0),
    charts: page.querySelectorAll('svg').length, text: page.body.innerText})"></iframe>"""


@pytest.mark.parametrize("width", [360, 1400])
def test_the_report_in_a_browser(tmp_path, odd_run, width):
    shutil.copy(odd_run / "report.html", tmp_path)
    (tmp_path / "probe.html").write_text(PROBE % width)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path}/profile",
    ]
    dom = execute(["chromium", *flags, "--dump-dom", (tmp_path / "probe.html").as_uri()]).stdout
    page = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
    assert page["overflow"] <= 0 and page["drawn"] and page["charts"] >= 4
    assert ODD_NAMES[0] in page["text"]
