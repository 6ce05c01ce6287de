"""The commands and code of the README and the task pages do what those pages show."""

import re

import pytest
import session
from pages import all_pages, blocks, read

# These are for look-up or for contributors, or another test runs their examples.
OTHER_PAGES = {
    "architecture",
    "cargo",  # crates/nostray-suite/tests/blame/recipes.rs
    "configuration",
    "install",  # packaging/check
    "macos",
    "performance",
    "protocol",
    "reference",
    "reports",
    "testing",
    "windows",
}
# A block with no language, or with `text`, is a sample of output.
EXAMPLES = {
    page: [block for block in blocks(page) if block.language not in ("", "text")]
    for page in all_pages()
    if page.removeprefix("docs/").removesuffix(".md") not in OTHER_PAGES
}
NOT_RUN = [block for page in EXAMPLES.values() for block in page if "not run" in block.marks]
RUNNER_ROW = r"(?m)^\| \[`?(\w+)[^|]*\]\(docs/[^|]*\|[^|]*\| `([^`]*)` \|$"


@pytest.mark.parametrize("page", [page for page in EXAMPLES if EXAMPLES[page]])
def test_page(page, project, environment):
    examples = [block for block in EXAMPLES[page] if not block.marks.keys() & {"not run", "run by"}]
    steps = [step for block in examples for step in session.steps(block)]
    if problems := session.run(steps, project, environment):
        pytest.fail("\n".join(problems), pytrace=False)


@pytest.mark.parametrize("runner", ["pytest", "vitest", "jest", "mocha", "node", "cargo", "Go"])
def test_the_readmes_command_for_a_runner_names_the_test(runner, project, environment):
    command = dict(re.findall(RUNNER_ROW, read("README.md")))[runner]
    if (project / "runners" / runner).exists():
        command = f"cd runners/{runner}; {command}"
    status = "123" if "blame" in command else "1"
    name = "TestBoots" if runner == "Go" else "boots"
    step = session.Step("README.md", command, status=status, prints=f"{name}\n1 leak\nsleep 600")
    if problems := session.run([step], project, environment):
        pytest.fail("\n".join(problems), pytrace=False)


@pytest.mark.parametrize("block", NOT_RUN, ids=lambda block: block.place)
def test_list_what_is_not_run(block):
    pytest.skip(f"{block.place} is not run: {block.marks['not run']}")
