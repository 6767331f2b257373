"""Every relative link leads to a file, and to a heading if it names one."""

import pytest

from pages import PAGES, REPOSITORY, headings, links, name


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_resolve(page):
    broken = [
        f"{name(page)}:{line}: {file}#{anchor}"
        for line, file, anchor in links(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in headings(file))
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_lists_every_page_of_the_docs():
    listed = {file for _, file, _ in links(REPOSITORY / "README.md")}
    assert [name(page) for page in REPOSITORY.glob("docs/**/*.md") if page not in listed] == []
