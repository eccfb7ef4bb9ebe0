"""Pieces of a page that is a single file, loads nothing and runs nothing. Each takes plain text, and escapes it."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape

from lrsd.runtime.tables import Table, shown

_STYLE = """
@page { size: A4; margin: 12mm }
body { font: 12px/1.35 system-ui, sans-serif; color: #1b1f23; max-width: 186mm; margin: 1em auto }
h1 { font-size: 20px; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 13px; margin: 10px 0 2px; break-after: avoid }
p { margin: 3px 0 }
img { display: block; max-width: 100%; max-height: 115mm; margin: 8px auto }
table { border-collapse: collapse; width: 100% }
th, td { border-bottom: 1px solid #d0d7de; padding: 1px 6px; text-align: right }
th:first-child, td:first-child { text-align: left }
.good, .doubtful { border-left: 4px solid #2e7d32; background: #edf7ee; padding: 2px 8px; margin: 6px 0 }
.doubtful { border-color: #c77700; background: #fff4e0 }
footer { color: #57606a; margin-top: 10px }
"""


def page(title: str, body: str, style: str = "") -> str:
    """`body` is HTML, and `style` is added to the common rules."""
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(title)}</title>
<style>{_STYLE}{style}</style>
</head>
<body>
<h1>{escape(title)}</h1>
{body}
</body>
</html>
"""


def table(cells: Table) -> str:
    lines = [tagged("th", cells.headings), *(tagged("td", map(shown, row)) for row in cells.rows)]
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>\n"


def image(png: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{b64encode(png).decode()}">'


def paragraphs(texts: Iterable[str]) -> str:
    return tagged("p", texts)


def tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
