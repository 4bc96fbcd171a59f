"""The chart of `docs/performance.md`: every comparison with the reference, won or lost."""

import math
from xml.sax.saxutils import escape

WIDTH, LABELS, BARS, ROW, TOP = 1020, 380, 280, 26, 76
WIN, LOSS, INK = "#1f6feb", "#cf222e", "#1f2328"
TITLE = "askllm beside the Node reference"


def verdict(gain):
    """`gain` is the reference's cost over ours."""
    factor = max(gain, 1 / gain)
    digits = 2 if factor < 2 else 1 if factor < 10 else 0
    return f"{factor:.{digits}f}× {'better' if gain >= 1 else 'worse'}"


def text(x, y, words, **attributes):
    more = "".join(f' {name.replace("_", "-")}="{value}"' for name, value in attributes.items())
    return f'<text x="{x:.0f}" y="{y}"{more}>{escape(words)}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(figures):
    """On a log scale, twice as good and twice as bad are bars of one length."""
    lengths = [math.log(figure.gain) for figure in figures]
    left, right = min([0, *lengths]), max([0, *lengths])
    scale = BARS / (right - left or 1)
    zero, height = LABELS - left * scale, TOP + len(figures) * ROW + 12
    parts = [
        f"<title>{TITLE}</title>",
        box(0, 0, WIDTH, height, "#fff"),
        text(20, 32, TITLE, font_size=17, font_weight="bold"),
        text(20, 54, "Worse to the left, better to the right, on a log scale."),
    ]
    for place, (figure, length) in enumerate(zip(figures, lengths, strict=True)):
        y, colour = TOP + place * ROW, WIN if figure.gain >= 1 else LOSS
        ours, theirs = (each.partition(" (")[0] for each in (figure.measured, figure.reference))
        parts += [
            text(LABELS - 12, y + 14, figure.label.replace("`", ""), text_anchor="end"),
            box(zero + min(0, length) * scale, y, abs(length) * scale, ROW - 8, colour),
            text(LABELS + BARS + 12, y + 14, verdict(figure.gain), fill=colour, font_weight="bold"),
            text(LABELS + BARS + 120, y + 14, f"{ours} against {theirs}", font_size=12),
        ]
    parts.append(box(zero - 0.5, TOP - 6, 1, len(figures) * ROW + 4, INK))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 {WIDTH} {height}" '
        f'width="{WIDTH}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
