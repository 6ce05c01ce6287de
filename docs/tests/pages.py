"""Reads the code blocks of the manual. docs/testing.md describes the marks that a block can have.

usage: pages.py PAGE LANGUAGE    prints the page's first block in that language, as a whole program
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]

BLOCK = re.compile(r"^((?:<!-- .* -->\n)*)```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
MARKS = {"not run", "run by", "before", "then", "file", "in", "status"}
DEFAULT_PROGRAMS = {
    "python": "main.py",
    "js": "main.mjs",
    "ts": "main.mts",
    "go": "main.go",
    "rust": "main.rs",
}


@dataclass
class Block:
    place: str
    language: str
    text: str
    marks: dict[str, str]

    def program(self) -> tuple[str, str]:
        """The name and text of the file in `programs` that surrounds this block, filled in."""
        name = self.marks.get("in") or DEFAULT_PROGRAMS[self.language]
        around = HERE / "programs" / f"{name}.in"
        if name.startswith("main.") and not around.exists():
            return name, self.text
        return name, around.read_text().replace("@BLOCK@\n", self.text)


def all_pages() -> list[str]:
    return ["README.md", *sorted(f"docs/{page.name}" for page in CHECKOUT.glob("docs/*.md"))]


def read(page: str) -> str:
    return (CHECKOUT / page).read_text(encoding="utf-8")


def blocks(page: str) -> list[Block]:
    text, found = read(page), []
    for match in BLOCK.finditer(text):
        line = text.count("\n", 0, match.start(2)) + 1
        marks = dict(re.findall(r"<!-- (.*?): (.*) -->", match[1]))
        if unknown := marks.keys() - MARKS:
            raise ValueError(f"{page}:{line}: unknown marks {unknown}")
        found.append(Block(f"{page}:{line}", match[2], match[3], marks))
    return found


if __name__ == "__main__":
    first = next(block for block in blocks(sys.argv[1]) if block.language == sys.argv[2])
    print(first.program()[1], end="")
