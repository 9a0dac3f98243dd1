"""The rows that compare env steps/s with a peer's, as horizontal bars on a log scale."""

import math
from html import escape

from measure import Reading, Row
from plan import RATE
from table import short

WIDTH, LEFT, RIGHT = 720, 170, 660
PITCH, BAR = 20, 14
# Middle tones on no background read on light and dark pages alike. An image cannot see its page's theme.
INK, OURS, THEIRS = "#737c87", "#2f81f7", "#9aa3ad"


def text(x: float, y: float, words: str, anchor: str = "start", fill: str = INK, weight: str = "normal") -> str:
    style = f'text-anchor="{anchor}" fill="{fill}" font-weight="{weight}"'
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def by_work(rows: list[Row]) -> dict[str, list[Reading]]:
    groups: dict[str, list[Reading]] = {}
    for row in rows:
        if row.unit == RATE and row.theirs and row.theirs.is_peer:
            groups.setdefault(row.work, [row.ours]).append(row.theirs)
    return groups


def svg(rows: list[Row], caption: str) -> str:
    groups = by_work(rows)
    powers = [math.log10(reading.value) for readings in groups.values() for reading in readings]
    low, high = math.ceil(min(powers)) - 1, math.ceil(max(powers))

    def place(power: float) -> float:
        return LEFT + (RIGHT - LEFT) * (power - low) / (high - low)

    parts, y = [], 0
    for work, readings in groups.items():
        y += PITCH
        parts.append(text(8, y, work, weight="bold"))
        for reading in readings:
            y += PITCH
            end = place(math.log10(reading.value))
            fill, ink, weight = (THEIRS, INK, "normal") if reading.is_peer else (OURS, OURS, "bold")
            parts += [
                text(LEFT - 8, y, reading.name, "end", ink, weight),
                f'<rect x="{LEFT}" y="{y - BAR + 2}" width="{end - LEFT:.1f}" height="{BAR}" fill="{fill}"/>',
                text(end + 6, y, short(reading.value), "start", ink, weight),
            ]
        y += PITCH // 2

    y += 4
    parts.append(f'<path d="M{LEFT} {y}H{RIGHT}" stroke="{INK}"/>')
    for power in range(low, high + 1):
        parts.append(f'<path d="M{place(power):.0f} {y}v5" stroke="{INK}"/>')
        parts.append(text(place(power), y + PITCH, short(10**power), "middle"))
    parts.append(text((LEFT + RIGHT) / 2, y + 2 * PITCH, f"{RATE}, log scale", "middle"))
    parts.append(text(8, y + 3 * PITCH + 4, caption))

    height = y + 4 * PITCH
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        'role="img" font-family="Helvetica, Arial, sans-serif" font-size="13">'
    )
    return "\n".join([opening, f"<title>shoal and its peers, in {RATE}</title>", *parts, "</svg>\n"])
