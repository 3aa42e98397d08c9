"""Draw the race's first table in docs/performance.md as docs/race.svg, so that the figures stand once."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
ROW = re.compile(r"^\| `(\w+)` \| [\d,]+ \| ([\d.]+) \| ([\d.]+) \(", re.MULTILINE)
PIXELS_A_SECOND, LEFT, TOP, GROUP, BAR = 80, 90, 40, 46, 17


def bar(y: int, seconds: str, colour: str, label: str) -> str:
    width = float(seconds) * PIXELS_A_SECOND
    return (
        f'<rect x="{LEFT}" y="{y}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>'
        f'<text x="{LEFT + width + 6:.0f}" y="{y + 13}">{seconds} s, {label}</text>'
    )


def main() -> None:
    rows = ROW.findall((DOCS / "performance.md").read_text())
    lines = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{TOP + GROUP * len(rows)}"'
            ' font-family="sans-serif" font-size="13">'
        ),
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="22" font-weight="bold">Parquet to Parquet on 2 cores; shorter is faster</text>',
    ]
    for number, (workload, ours, theirs) in enumerate(rows):
        y = TOP + GROUP * number
        lines.append(f'<text x="10" y="{y + 22}">{workload}</text>')
        lines += [bar(y, ours, "#1b6ca8", "featgen"), bar(y + BAR + 1, theirs, "#b5b5b5", "fastest peer")]
    (DOCS / "race.svg").write_text("\n".join([*lines, "</svg>\n"]))


if __name__ == "__main__":
    main()
