"""An mdBook preprocessor that makes the book stand by itself, and colours `.ac` code.

The pages are written to be read in a checkout, so they link to models and sources outside docs/.
In the book each such file becomes a page of an appendix, and each such picture is embedded.
"""

import base64
import html
import json
import mimetypes
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Chapter = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
GRAMMAR = json.loads((ROOT / "editors/vscode/ac.tmLanguage.json").read_text("utf-8"))
# The start of a scope's name in the grammar, and the class that mdBook's themes have a colour for.
COLOURS = {
    "comment": "comment",
    "string": "string",
    "constant": "number",
    "keyword.control.directive": "meta",
    "keyword": "keyword",
    "storage": "keyword",
    "support": "built_in",
}
LANGUAGES = {".ac": "ac", ".h": "c", ".cu": "cpp", ".f90": "fortran", ".rs": "rust", ".py": "py"}
FENCE = re.compile(r"^(`{3,})(\w*)[^\n]*\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
# Code is matched too, so that `f[i](x)` in it is not taken for a link.
LINK = re.compile(r'(```.*?```|`[^`]*`)|(\]\(|src=")(?!\w+:)([^#)"\s]+)', re.DOTALL)


def coloured(code: str) -> str:
    """Applies the editors' grammar, whose rules do not nest."""
    rules = GRAMMAR["patterns"]
    tokens = "|".join(
        f"(?P<rule{number}>{rule.get('match') or rule['begin'] + '(?s:.*?)' + rule['end']})"
        for number, rule in enumerate(rules)
    )

    def span(token: re.Match[str]) -> str:
        text = html.escape(token[0])
        if token.lastgroup is None:
            return text
        scope = rules[int(token.lastgroup.removeprefix("rule"))]["name"]
        colour = next(colour for start, colour in COLOURS.items() if scope.startswith(start))
        return f'<span class="hljs-{colour}">{text}</span>'

    spans = re.sub(tokens + "|[<>&]", span, code, flags=re.MULTILINE)
    return f'<pre><code class="nohighlight">{spans}</code></pre>'


def listing(path: Path) -> str:
    """A file or a folder of the checkout, as Markdown."""
    if path.is_dir():
        files = sorted([*path.glob("*"), *path.glob("*/*")])
        names = [file.relative_to(path) for file in files if file.suffix in LANGUAGES]
        return "".join(f"- [`{name}`]({path.name}/{name})\n" for name in names)
    text = path.read_text("utf-8")
    if path.suffix == ".ipynb":
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(text)["cells"]]
        return "\n\n".join(f"```py\n{it}\n```" if kind == "code" else it for kind, it in cells)
    language = "ac" if "stdlib" in path.parts else LANGUAGES.get(path.suffix, "text")
    return f"````{language}\n{text.rstrip()}\n````"


def chapters_of(items: list[Any]) -> Iterator[Chapter]:
    for item in items:
        if isinstance(item, dict) and "Chapter" in item:
            yield item["Chapter"]
            yield from chapters_of(item["Chapter"]["sub_items"])


def new_chapter(name: str, page: str, content: str, number: list[int]) -> Chapter:
    paths = {"path": page, "source_path": page, "parent_names": []}
    return {"name": name, "content": content, "number": number, "sub_items": [], **paths}


class Book:
    def __init__(self, items: list[Any], outside: dict[str, str]) -> None:
        # Each chapter, by the file that holds its text.
        self.chapters: dict[Path, Chapter] = {}
        for chapter in chapters_of(items):
            if chapter["path"] is None:
                file = ROOT / outside[chapter["name"]]
                chapter["path"] = chapter["source_path"] = chapter["name"].lower() + ".md"
                chapter["content"] = file.read_text("utf-8")
            else:
                file = DOCS / chapter["source_path"]
            self.chapters[file] = chapter
        number = 1 + max((chapter["number"] or [0])[0] for chapter in self.chapters.values())
        about = "# Source files\n\nThese are copies of the files that the manual links to.\n"
        self.appendix = new_chapter("Source files", "source/index.md", about, [number])
        items += ["Separator", {"Chapter": self.appendix}]

    def finish(self) -> None:
        for file, chapter in list(self.chapters.items()):
            self.rewrite(file, chapter)
        self.appendix["sub_items"].sort(key=lambda item: item["Chapter"]["name"])
        for item in self.appendix["sub_items"]:
            name = item["Chapter"]["name"]
            self.appendix["content"] += f"\n- [`{name}`]({name}.md)"

    def rewrite(self, file: Path, chapter: Chapter) -> None:
        def link(found: re.Match[str]) -> str:
            code, opening, target = found.groups()
            return code or opening + self.address((file.parent / target).resolve(), chapter)

        text = LINK.sub(link, chapter["content"])
        chapter["content"] = FENCE.sub(lambda it: coloured(it[3]) if it[2] == "ac" else it[0], text)

    def address(self, target: Path, linker: Chapter) -> str:
        if not target.exists():
            sys.exit(f"{linker['source_path']} links to {target}, which does not exist")
        kind = mimetypes.guess_type(target)[0] or ""
        if target in self.chapters:
            page = self.chapters[target]["path"]
        elif target.is_relative_to(DOCS) and kind.startswith("image/"):
            page = target.relative_to(DOCS)
        elif kind.startswith("image/"):
            return f"data:{kind};base64,{base64.b64encode(target.read_bytes()).decode()}"
        else:
            page = self.append(target)
        return os.path.relpath(page, Path(linker["path"]).parent)

    def append(self, file: Path) -> str:
        name = str(file.relative_to(ROOT))
        page, number = f"source/{name}.md", [*self.appendix["number"], 1]
        chapter = new_chapter(name, page, f"# `{name}`\n\n{listing(file)}\n", number)
        self.chapters[file] = chapter
        self.appendix["sub_items"].append({"Chapter": chapter})
        self.rewrite(file, chapter)
        return page


# With arguments, mdBook only asks whether a renderer is supported.
if __name__ == "__main__" and len(sys.argv) == 1:
    context, book = json.load(sys.stdin.buffer)
    Book(book["items"], context["config"]["preprocessor"]["checkout"]["chapters"]).finish()
    json.dump(book, sys.stdout)
