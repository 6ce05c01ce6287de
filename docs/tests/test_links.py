"""Every link leads to a file and a heading that exist, and the README leads to every page."""

import re

import pytest
from pages import BLOCK, CHECKOUT, all_pages, read


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", read(page)))
    return [link for link in re.findall(r"\]\(([^)]*)\)", prose) if "://" not in link]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(path)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = (CHECKOUT / page).parent / name if name else CHECKOUT / page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", all_pages())
def test_links_resolve(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    assert set(all_pages()) - {"README.md"} - set(links("README.md")) == set()
