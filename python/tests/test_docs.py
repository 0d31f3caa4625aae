"""Every Python snippet in the docs runs. The snippets of one page share their variables."""

import re
from pathlib import Path

import pytest

import fedsa

ROOT = Path(__file__).parents[2]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if SNIPPET.search(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_run(page, garnets):
    # The page on sweeps reads the files of one.
    fedsa.sweep(garnets, {"agents.count": [1, 2], "local_steps": [1, 10]}, seeds=2, out=".")
    text, variables = page.read_text(), {"__name__": "__main__"}
    for snippet in SNIPPET.finditer(text):
        # The padding gives a traceback the page's own line numbers.
        exec(compile("\n" * text.count("\n", 0, snippet.start(1)) + snippet[1], page, "exec"), variables)
