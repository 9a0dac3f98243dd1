"""The rows as Markdown."""

from measure import Row

HEADING = "| Work | Unit | shoal | Peer | Ratio | Target | Result |\n|---|---|---|---|---|---|---|\n"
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
    if row.ratio is None:
        return ""
    # Rounded, a near miss would read as its target.
    close = float(f"{row.ratio:.3g}") in (row.least, row.most)
    return (f"{row.ratio:.4f}" if close else digits(row.ratio)) + TIMES


def line(row: Row) -> str:
    bounds = [(sign, bound) for sign, bound in (("≥", row.least), ("≤", row.most)) if bound is not None]
    cells = [
        row.work,
        row.unit,
        short(row.ours.value),
        f"{row.theirs.name}: {short(row.theirs.value)}" if row.theirs else "",
        ratio(row),
        ", ".join(f"{sign} {short(bound)}{TIMES if row.theirs else ''}" for sign, bound in bounds),
        {None: "", True: "met", False: "**missed**"}[row.met],
    ]
    return f"| {' | '.join(cells)} |\n"


def markdown(rows: list[Row], caption: str) -> str:
    compiling = "".join(
        f"- {row.theirs.compile_seconds:.1f} s for {row.theirs.name}: {row.work}\n"
        for row in rows
        if row.theirs and row.theirs.compile_seconds is not None
    )
    return f"{caption}\n\n{HEADING}{''.join(map(line, rows))}\nCompile times, which the rates leave out:\n\n{compiling}"
