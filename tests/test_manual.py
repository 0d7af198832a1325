import re

import pytest

from tests.support import jobs

PAGES = sorted(
    [*jobs.ROOT.glob("*.md"), *jobs.ROOT.glob("docs/**/*.md"), jobs.ROOT / "benchmarks/README.md"]
)


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.+)$", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(jobs.ROOT)))
def test_every_link_leads_somewhere(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors_in(target))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page))
    assert list(filter(is_broken, links)) == []


def test_the_readme_lists_every_page():
    readme = (jobs.ROOT / "README.md").read_text()
    names = [str(page.relative_to(jobs.ROOT)) for page in jobs.ROOT.glob("docs/**/*.md")]
    assert [name for name in names if f"]({name})" not in readme] == []
