import re
import sys
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}
NUMBER = r"-?\d+\.?\d*(?:e-?\d+)?"


def numbers(text):
    return [float(number) for number in re.findall(NUMBER, text)]


def test_examples_are_found():
    assert {"README.md", "classification.md"} <= EXAMPLES.keys()


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run_and_print_what_their_comments_say(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    source = "\n".join(EXAMPLES[page])

    def check(*values, **_):
        line = source.splitlines()[sys._getframe(1).f_lineno - 1]
        if stated := re.search(rf"  # ({NUMBER}(?:, {NUMBER})*)", line):
            printed = numbers(" ".join(map(str, values)))
            # Fits differ a little between machines.
            assert printed == pytest.approx(numbers(stated[1]), rel=0.05), line

    exec(compile(source, page, "exec"), {"print": check})
