"""Draws random strings from the *.grammar files beside this module.

@name                    starts a rule; each following line is one alternative
@attack CLASS N [PLACE]  a rule from which N attacks are drawn; @benign KIND N [PLACE] likewise
3× text                  an alternative with three times the usual weight
«name»                   a draw from another rule
«a¦b¦»                   one of several texts, here possibly none
«name*1-3» «text^2-5»    that many separate draws, or copies of one draw
␣ ⏎ ⇥ ␀                  space, line feed, tab, NUL
## text                  a comment
"""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import resources

Draw = Callable[[], str]

CONTROLS = str.maketrans("␣⏎⇥␀", " \n\t\0")
REPEAT = re.compile(r"(.+)([*^])(\d+)-(\d+)", re.DOTALL)
WEIGHT = re.compile(r"(?:(\d+)× )?(.*)")


@dataclass
class Order:
    """A number of labelled values to draw from one rule."""

    label: int
    kind: str
    count: int
    place: str
    draw: Draw


def split_outside_brackets(text: str, marks: str) -> Iterator[str]:
    """Split text at the marks that no « » encloses. Marks "«»" give literals and groups in turn."""
    depth = start = 0
    for at, char in enumerate(text):
        depth -= char == "»"
        if depth == 0 and char in marks:
            yield text[start:at]
            start = at + 1
        depth += char == "«"
    if depth:
        raise ValueError(f"unbalanced brackets in {text!r}")
    yield text[start:]


class Grammar:
    """The rules of every grammar file, on top of the given primitive ones."""

    def __init__(self, rng: random.Random, primitives: dict[str, Draw]) -> None:
        self.rng = rng
        self.rules = dict(primitives)
        self.orders: list[Order] = []
        files = sorted(resources.files(__package__).iterdir(), key=lambda file: file.name)
        text = "".join(file.read_text(encoding="utf-8") for file in files if file.name.endswith(".grammar"))
        sections = [section.splitlines() for section in re.split(r"^@(?=[A-Za-z][\w -]*$)", text, flags=re.M)[1:]]
        self.names = {lines[0] for lines in sections} | set(primitives)
        for heading, *lines in sections:
            self.rules[heading] = self.rule([line for line in lines if line and not line.startswith("## ")])
            if " " in heading:
                label, kind, count, *place = heading.split()
                self.orders.append(Order(int(label == "attack"), kind, int(count), "".join(place), self.rules[heading]))

    def rule(self, lines: list[str]) -> Draw:
        alternatives: list[Draw] = []
        for line in lines:
            weight, text = WEIGHT.findall(line)[0]
            alternatives += [self.sequence(text)] * int(weight or 1)
        return lambda: self.rng.choice(alternatives)()

    def sequence(self, text: str) -> Draw:
        pieces = split_outside_brackets(text, "«»")
        parts = [self.group(piece) if n % 2 else piece.translate(CONTROLS) for n, piece in enumerate(pieces)]
        return lambda: "".join([part if isinstance(part, str) else part() for part in parts])

    def group(self, text: str) -> Draw:
        choices = list(split_outside_brackets(text, "¦"))
        if len(choices) > 1:
            draws = [self.sequence(choice) for choice in choices]
            return lambda: self.rng.choice(draws)()
        if repeat := REPEAT.fullmatch(text):
            inner, low, high = self.group(repeat[1]), int(repeat[3]), int(repeat[4])
            if repeat[2] == "^":
                return lambda: inner() * self.rng.randint(low, high)
            return lambda: "".join(inner() for _ in range(self.rng.randint(low, high)))
        if text in self.names:
            return lambda: self.rules[text]()
        if re.fullmatch(r"[A-Za-z][\w-]+", text):
            raise ValueError(f"no rule named {text!r}")
        return self.sequence(text)
