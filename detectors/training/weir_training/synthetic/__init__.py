"""Model-labelled training data: attacks and hard negatives from grammars, and variants of real examples."""

import random
import re
import string
from collections.abc import Iterator, Sequence
from typing import TypedDict
from urllib.parse import unquote

from weir_training.synthetic.grammar import Draw, Grammar

# The start of the source of every row that is not a variant of a given one. A variant's source ends in "+".
GENERATED = "synthetic/"
PLACES = ["query"] * 4 + ["body"] * 4 + ["cookie", "referer", "header"]
SQL_SPACES = ["/**/", "/**/", "\t", "\n", "  ", "/*x*/", "\x0b", "\xa0"]
WORD = re.compile(r"[A-Za-z_]{2,}")
# The classes in which punctuation alone does no harm.
WORDY = ("cmdi", "code", "deserialisation")


class Row(TypedDict):
    text: str
    label: int
    category: str
    source: str
    split: str
    place: str


class Synthesiser:
    """Makes rows. Filler comes from real benign values, so that no stock word marks a class."""

    def __init__(self, seed: int, benign: Sequence[str]) -> None:
        self.rng = random.Random(seed)
        self.benign = benign
        self.grammar = Grammar(self.rng, self.primitives())

    def primitives(self) -> dict[str, Draw]:
        rng = self.rng
        found = {word.lower() for value in self.benign for word in re.findall(r"\b[A-Za-z][a-z]{2,9}\b", value)}
        words = sorted(found) or ["word"]
        short = [value for value in self.benign if len(value) < 40] or words
        alphabets = [string.ascii_letters + string.digits, string.hexdigits[:16], string.ascii_uppercase]
        return {
            "word": lambda: rng.choice(words),
            "Word": lambda: rng.choice(words).title(),
            "WORD": lambda: rng.choice(words).upper(),
            "real": lambda: rng.choice(short),
            "letter": lambda: rng.choice(string.ascii_lowercase),
            "digit": lambda: rng.choice(string.digits),
            "printable": lambda: chr(rng.randrange(32, 127)),
            "byte": lambda: str(rng.randrange(256)),
            "int": lambda: str(rng.randrange(10 ** rng.randint(2, 6))),
            "hex6": lambda: rng.randbytes(3).hex(),
            "token": lambda: "".join(rng.choices(rng.choice(alphabets), k=rng.randint(4, 20))),
        }

    def row(self, text: str, label: int, category: str, source: str, place: str = "") -> Row:
        place = place or self.rng.choice(PLACES)
        return Row(text=text, label=label, category=category, source=source, split="train", place=place)

    def generated(self, scale: float) -> Iterator[Row]:
        """Draw scale times the number of values that each grammar rule orders."""
        for order in self.grammar.orders:
            category = order.kind if order.label else "benign"
            for _ in range(round(order.count * scale)):
                text = order.draw()
                if not order.place and self.rng.random() < 0.2:
                    text = self.respell(text, category)
                yield self.row(text, order.label, category, GENERATED + order.kind, order.place)

    def variants(self, rows: Sequence[Row], count: int) -> Iterator[Row]:
        """Respell some rows, or bury them in benign text. Both labels get the same treatment."""
        for row in self.rng.choices(rows, k=count if rows else 0):
            text, place = row["text"], ""
            match self.rng.randrange(5):
                case 0:
                    text = self.respell(text, row["category"])
                case 1 if row["category"] != "traversal":
                    text, place = self.grammar.rules["path-start"]() + text, "path"
                case 1 | 2:
                    text = f"{self.padding()} {text}"
                case 3:
                    text = f"{text} {self.padding()}"
                case _:
                    text = f"{self.padding()} {text} {self.padding()}"
            yield self.row(text, row["label"], row["category"], row["source"].removesuffix("+") + "+", place)

    def crops(self, texts: Sequence[str], count: int) -> Iterator[Row]:
        """Pieces of benign text, cut anywhere, as windows and truncated logs are."""
        for text in self.rng.choices(texts, k=count if texts else 0):
            start = self.rng.randrange(len(text))
            yield self.row(
                text[start : start + self.rng.choice((6, 12, 25, 60, 200))], 0, "benign", GENERATED + "crops"
            )

    def rewordings(self, texts: Sequence[str], attacks: Sequence[Row], count: int) -> Iterator[Row]:
        """Recorded values as another site might send them: with words that attacks use, or other separators."""
        wordy = [text for text in texts if WORD.search(text)]
        for text in self.rng.choices(wordy, k=count if wordy else 0):
            for _ in range(self.rng.randint(1, 2)):
                found = self.rng.choice(list(WORD.finditer(text)))
                borrowed = WORD.findall(self.rng.choice(attacks)["text"]) if self.rng.random() < 0.25 else []
                word = self.rng.choice(borrowed or [self.grammar.rules["loaded-word"]()])
                text = text[: found.start()] + word + text[found.end() :]
            place = "path" if text.startswith("/") and self.rng.random() < 0.6 else ""
            if not place and self.rng.random() < 0.25:
                text = text.replace(self.rng.choice(",/:_.-"), self.rng.choice("|;,:~!*$ "))
            yield self.row(text, 0, "benign", GENERATED + "rewordings", place)

    def near_misses(self, attacks: Sequence[Row], count: int) -> Iterator[Row]:
        """An attack's punctuation with harmless words, or its words without the punctuation."""
        wordy = [row for row in attacks if row["category"] in WORDY and WORD.search(row["text"])]
        for row in self.rng.choices(wordy, k=count if wordy else 0):
            if self.rng.random() < 0.7:
                text = WORD.sub(lambda _: self.grammar.rules["word"](), row["text"])
            else:
                text = self.rng.choice("-_.,/:").join(WORD.findall(row["text"])[:3]) + "."
            yield self.row(text, 0, "benign", GENERATED + "near-misses")

    def padding(self) -> str:
        return (self.grammar.rules["sentence"]() if self.rng.random() < 0.5 else self.rng.choice(self.benign))[:100]

    def respell(self, text: str, category: str) -> str:
        match self.rng.randrange(4):
            case 0:
                return text.replace(" ", "+")
            case 1 if category == "sqli":
                return text.replace(" ", self.rng.choice(SQL_SPACES))
            case 2 if category in ("sqli", "xss"):
                return "".join(self.rng.choice((char.lower(), char.upper())) for char in text)
            case 1 | 2 if category == "traversal":
                # As a proxy leaves it that decodes once and replaces what is not UTF-8.
                return unquote(text)
            case 3:
                return text.upper()
        return text.replace('"', "'") if self.rng.random() < 0.5 else text.replace("'", '"')
