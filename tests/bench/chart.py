"""Draws panels of horizontal bars as SVG, on a background of its own so that it reads on any page."""

from html import escape

_WIDTH, _LABELS, _BARS, _ROW = 760, 220, 430, 24


def _text(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(words)}</text>'


def draw(panels, highlighted, caption):
    """`panels` maps a title to {label: value}. Labels that start with `highlighted` get the colour."""
    parts, y = [], 8
    for title, bars in panels.items():
        y += _ROW
        parts.append(_text(16, y, title, 'font-weight="bold"'))
        for label, value in bars.items():
            y += _ROW
            width = _BARS * value / max(bars.values())
            colour = "#0969da" if label.startswith(highlighted) else "#afb8c1"
            parts += [
                _text(_LABELS - 8, y, label, 'text-anchor="end"'),
                f'<rect x="{_LABELS}" y="{y - 13}" width="{width:.1f}" height="17" fill="{colour}"/>',
                _text(_LABELS + width + 6, y, f"{value:,.0f}"),
            ]
        y += _ROW // 2
    parts.append(_text(16, y + _ROW, caption, 'font-size="11" fill="#57606a"'))
    height = y + _ROW + 16
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">'
    )
    return "\n".join([opening, '<rect width="100%" height="100%" rx="6" fill="#fff"/>', *parts, "</svg>\n"])
