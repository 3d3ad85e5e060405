"""Fits the models that read a PE file's instructions. docs/opcodes.md is the manual."""

import numpy as np
from numpy.typing import NDArray

from weir_training.bundle import Rate

Matrix = NDArray[np.float32]
Scores = NDArray[np.float64]
Labels = NDArray[np.int64]

# Mnemonics that compilers often write, and that objdump and radare2 spell alike.
COMMON = [
    *("mov", "movzx", "movsx", "lea", "push", "pop", "leave", "call", "ret", "jmp", "cmp", "test", "sete", "setne"),
    *("je", "jne", "ja", "jae", "jb", "jbe", "jg", "jge", "jl", "jle", "js", "jns", "and", "or", "xor", "not", "neg"),
    *(
        "shl",
        "shr",
        "sar",
        "rol",
        "ror",
        "bswap",
        "inc",
        "dec",
        "sub",
        "adc",
        "sbb",
        "mul",
        "imul",
        "div",
        "idiv",
        "cdq",
    ),
]


def rate(name: str, labels: Labels, flagged: NDArray[np.bool_]) -> Rate:
    attack = labels == 1
    return Rate(name, *(int(rows.sum()) for rows in (flagged & ~attack, ~attack, flagged & attack, attack)))
