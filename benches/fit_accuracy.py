"""Compare `featgen fit` with exact answers on books.csv of Zygmunt Zając's goodbooks-10k.

python benches/fit_accuracy.py target/release/featgen books.csv
"""

import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

RANK_ERROR = 0.002
BUCKETS = 32
NUMBERS = ["average_rating", "ratings_count", "original_publication_year", "books_count", "isbn13"]
WORDS = {"authors": ",", "title": " ", "language_code": ","}
SIZE, MIN_COUNT = 2000, 2

Json = dict[str, Any]


def feature(name: str, kind: str, fit: Json, **keys: Any) -> Json:
    return {"feature_name": name, "feature_type": f"{kind}_feature", "fit": fit, **keys}


def config() -> Json:
    quantiles, vocabulary = {"quantiles": BUCKETS}, {"vocabulary": SIZE, "min_count": MIN_COUNT}
    features = [feature(n, "raw", quantiles, expression=n, value_type="double") for n in NUMBERS]
    features += [feature(n, "id", vocabulary, expression=n, separator=s) for n, s in WORDS.items()]
    bm25 = feature("bm25", "bm25", {"bm25": True}, query="q", document="title", separator=" ")
    return {"features": [*features, bm25]}


def pieces(text: str, separator: str) -> list[str]:
    return [word for piece in text.split(separator) if (word := piece.strip(" \t\r\n"))]


def numbered(keys: Json, prefix: str, directory: Path) -> dict[str, int]:
    """The words that a fitted feature has in its file and in its object."""
    name = keys.get(f"{prefix}_file")
    lines = (directory / name).read_text().splitlines() if name else []
    in_object: dict[str, int] = keys.get(f"{prefix}_dict", {})
    return {word: int(number) for word, number in map(str.split, lines)} | in_object


def rank_error(values: list[float], boundaries: list[float]) -> float:
    """How far the worst quantile's rank is from the ranks of the nearest boundary, ties included."""
    ordered, ranks = np.sort(values), np.arange(1, BUCKETS)[:, None] / BUCKETS
    first = np.searchsorted(ordered, boundaries, "left") / len(values)
    last = np.searchsorted(ordered, boundaries, "right") / len(values)
    gaps = np.maximum(0, np.maximum(first - ranks, ranks - last))
    return float(max(gaps.min(axis=1).max(), gaps.min(axis=0).max()))


def compare(rows: list[dict[str, str]], directory: Path) -> bool:
    features = json.loads((directory / "fg.json").read_text())["features"]
    fitted = {keys["feature_name"]: keys for keys in features}
    verdicts = {}
    for name in NUMBERS:
        values = [float(row[name]) for row in rows if row[name]]
        error = rank_error(values, fitted[name]["boundaries"])
        verdicts[f"{name}: worst rank error {error:.3%}"] = error <= RANK_ERROR
    for name, separator in WORDS.items():
        counts = Counter(word for row in rows for word in pieces(row[name], separator))
        words = sorted((-n, word.encode()) for word, n in counts.items() if n >= MIN_COUNT)[:SIZE]
        exact = {word.decode(): bucket for bucket, (_, word) in enumerate(words)}
        verdicts[f"{name}: {len(exact)} words"] = numbered(fitted[name], "vocab", directory) == exact
    documents, bm25 = [pieces(row["title"], " ") for row in rows], fitted["bm25"]
    terms = Counter(term for document in documents for term in set(document))
    verdicts[f"bm25: {len(terms)} terms"] = (
        numbered(bm25, "term_doc_freq", directory) == terms
        and bm25["document_number"] == len(documents)
        and bm25["avg_doc_length"] == sum(map(len, documents)) / len(documents)
    )
    for line, agrees in verdicts.items():
        print("agrees " if agrees else "DIFFERS", line)
    return all(verdicts.values())


def main(featgen: str, books: str) -> int:
    with open(books, newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    with tempfile.TemporaryDirectory() as scratch:
        unfitted, directory = Path(scratch, "fg.json"), Path(scratch, "fitted")
        unfitted.write_text(json.dumps(config()))
        flags = [f"--config={unfitted}", f"--input={books}", f"--output={directory}"]
        subprocess.run([featgen, "fit", *flags], check=True)
        return 0 if compare(rows, directory) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
