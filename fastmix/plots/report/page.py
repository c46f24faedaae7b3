"""The parts of a self-contained HTML page. Every plain string is escaped; only `Html` is markup."""

import base64
import html
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from ...base.version import VERSION
from ..canvas import render

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STYLE = """
body { margin: 0 auto; padding: 1.5rem 1rem 3rem; max-width: 66rem; color: #1f2933;
  background: #fff; font: 16px/1.5 system-ui, sans-serif; overflow-wrap: break-word }
h1 { font-size: 1.6rem; line-height: 1.25; margin: 0 }
h2 { font-size: 1.25rem; margin: 2.2rem 0 .6rem }
h3 { font-size: 1rem; margin: 0 0 .3rem }
p, li { max-width: 50rem }
a { color: #00629b }
.aside, figcaption, footer, .cards span { color: #52606d; font-size: .9rem }
h1 + .aside { margin: .2rem 0 0 }
footer { margin-top: 3rem }
.cards, .figures { display: grid; gap: .8rem; margin: 1.2rem 0 }
.cards { grid-template-columns: repeat(auto-fit, minmax(min(14rem, 100%), 1fr)) }
.cards div { background: #f3f5f7; border-radius: .4rem; padding: .7rem 1rem }
.cards strong { display: block; font-size: 1.7rem; line-height: 1.3 }
.cards span { display: block }
.notes, .clear { border-left: .3rem solid; padding: .7rem 1rem; margin: 1rem 0 }
.notes { border-color: #d55e00; background: #fff3e8 }
.clear { border-color: #9aa5b1; background: #f3f5f7; max-width: none }
.notes ul { margin: 0; padding-left: 1.2rem }
.figures { grid-template-columns: repeat(auto-fill, minmax(min(23rem, 100%), 1fr)); gap: 2rem }
figure { margin: 0; break-inside: avoid }
img { width: 100%; height: auto }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .9rem .3rem 0; border-bottom: 1px solid #e4e7eb; text-align: left;
  vertical-align: top }
th { font-size: .9rem; vertical-align: bottom; border-color: #9aa5b1 }
td:first-child { max-width: 18rem }
.numbers :is(th, td):not(:first-child, :last-child) { text-align: right }
.numbers td:not(:first-child, :last-child) { white-space: nowrap }
.facts td:last-child { color: #52606d; font-size: .9rem }
summary { cursor: pointer; color: #00629b }
.folds { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr)) }
.folds > * > summary { font-size: .85rem }
.folds > [open] { grid-column: 1 / -1; min-width: 0; margin-bottom: 1rem }
td details { max-width: 28rem }
td details[open] { min-width: 15rem }
td summary { white-space: nowrap }
@media (max-width: 36rem) {
  table { font-size: .9rem }
  .facts tr { display: grid; grid-template-columns: 1fr auto; border-bottom: 1px solid #e4e7eb }
  .facts td { border: 0; padding: .2rem 0; overflow-wrap: anywhere }
  .facts td:nth-child(2) { text-align: right; max-width: 12rem }
  .facts td:last-child { grid-column: 1 / -1; padding-top: 0 }
}
"""
# The browser itself then refuses any script or request.
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Html(str):
    """Text that is already markup."""

    __slots__ = ()


def join(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else html.escape(part) for part in parts))


def tag(name: str, *children: str, **attributes: str) -> Html:
    """An element. Write the attribute `class` as `class_`."""
    pairs = "".join(f' {key.rstrip("_")}="{html.escape(v)}"' for key, v in attributes.items())
    return Html(f"<{name}{pairs}>" + ("" if name == "img" else f"{join(children)}</{name}>"))


def aside(text: str) -> Html:
    return tag("p", text, class_="aside")


def cards(*figures: tuple[str, str, str]) -> Html:
    """The headline figures: each a name, a value and a remark."""
    boxes = (tag("div", name, tag("strong", value), tag("span", r)) for name, value, r in figures)
    return tag("div", *boxes, class_="cards")


def notes_box(notes: Sequence[str]) -> Html:
    if not notes:
        text = "The automatic checks found nothing against the model. The plots can show more."
        return tag("p", text, class_="clear")
    items = tag("ul", *(tag("li", note) for note in notes))
    return tag("div", tag("h3", "Read this before you use the results"), items, class_="notes")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], style: str = "") -> Html:
    head = tag("thead", tag("tr", *(tag("th", name) for name in header))) if header else ""
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body, class_=style), class_="scroll")


def figure(title: str, draw: Callable[["Axes"], object], advice: str = "") -> Html:
    image = render(lambda canvas: draw(canvas.subplots()), "svg")
    source = "data:image/svg+xml;base64," + base64.b64encode(image).decode()
    caption = tag("figcaption", advice) if advice else ""
    return tag("figure", tag("h3", title), tag("img", src=source, alt=title), caption)


def figures(items: Iterable[Html]) -> Html:
    return tag("div", *items, class_="figures")


def document(heading: str, title: str | None, body: Iterable[str]) -> bytes:
    """The whole page. A file name that is not valid Unicode shows its odd bytes as escapes."""
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f'<link rel="icon" href="data:,">{tag("title", title or heading)}<style>{STYLE}</style>'
    )
    top = tag("h1", heading), aside(title) if title else ""
    page = tag("body", *top, *body, tag("footer", f"Written by fastmix {VERSION}."))
    text = f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>{page}</html>\n'
    return text.encode(errors="backslashreplace")
