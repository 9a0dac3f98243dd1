"""The rows as Markdown."""

from measure import Row

HEADING = "| Work | Unit | shoal | Compared with | Ratio |\n|---|---|---|---|---|\n"
TIMES = "\N{MULTIPLICATION SIGN}"


def digits(value: float) -> str:
    """Three significant digits, never with an exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def short(value: float) -> str:
    value = float(f"{value:.3g}")  # first, so that 999,900 becomes 1M
    for size, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return digits(value / size) + prefix
    return digits(value)


def ratio(row: Row) -> str:
    return "" if row.ratio is None else digits(row.ratio) + TIMES


def line(row: Row) -> str:
    cells = [
        row.work,
        row.unit,
        short(row.ours.value),
        f"{row.theirs.name}: {short(row.theirs.value)}" if row.theirs else "",
        ratio(row),
    ]
    return f"| {' | '.join(cells)} |\n"


def markdown(rows: list[Row], caption: str) -> str:
    compiling = "".join(
        f"- {row.theirs.compile_seconds:.1f} s for {row.theirs.name}: {row.work}\n"
        for row in rows
        if row.theirs and row.theirs.compile_seconds is not None
    )
    lines = "".join(line(row) for row in rows)
    return f"{caption}\n\n{HEADING}{lines}\nCompile times, which the rates leave out:\n\n{compiling}"
