"""The long runs: from a table of values to a teacher and a student, and the reference experiment."""

import logging
from collections.abc import Sequence
from pathlib import Path

from weir_training import bundle, report
from weir_training.corpus import Sample
from weir_training.transformer import Floats, Tokens, distil, export, network, sampling, student, tokens
from weir_training.transformer.calibrate import Model
from weir_training.transformer.rows import Rows
from weir_training.transformer.teacher import Teacher

log = logging.getLogger(__name__)

# The reference data has whole pages among its values. Their start is enough to tell them by.
REFERENCE_TOKENS = 64


def _packable(sequences: Sequence[list[int]], labels: Floats) -> tuple[list[int], list[Tokens]]:
    """Return the rows that can be learned from, and their tokens. Cutting an attack short could make it harmless."""
    rows = [row for row, ids in enumerate(sequences) if len(ids) <= network.ROW_TOKENS or not labels[row]]
    return rows, [tokens.cut(sequences[row], network.ROW_TOKENS) for row in rows]


class Training:
    """One run in a work folder. A teacher that is already there is used as it is."""

    def __init__(self, table: Path, work: Path, base: str, budget: int) -> None:
        """Read the table, and fine-tune base on about budget tokens of it."""
        self.rows, self.work = Rows.read(table, "split", "train"), work
        self.need = sampling.difficulty(self.rows.texts, self.rows.labels)
        saved, record = work / "teacher", work / "teacher" / "base.txt"
        if record.exists():
            log.info("using the teacher in %s; remove it to train another", saved)
            self.teacher, self.base = Teacher(str(saved)), record.read_text()
            return
        self.teacher, self.base = Teacher(base), base
        kept, sequences = _packable(tokens.encode(self.teacher.tokenizer, self.rows.texts), self.rows.labels)
        self.teacher.fine_tune(sequences, self.rows.labels[kept], self.need[kept], budget, work)
        self.teacher.save(saved)
        record.write_text(base)

    def full_model(self) -> Model:
        return Model(export.to_onnx(self.teacher, int8=False), self.teacher.tokenizer, self.base, self.rows.summary())

    def student_model(self, soft_budget: int, budget: int) -> Model:
        """Have the teacher read about soft_budget tokens, then train a student on about budget."""
        texts, labels = self.rows.texts, self.rows.labels
        log.info("the teacher is labelling the hardest values")
        targets = distil.soft_labels(self.teacher, texts, labels, self.need, soft_budget)
        tokenizer = student.learn_vocabulary(texts)
        kept, sequences = _packable(tokens.encode(tokenizer, texts), labels)
        trained = distil.distil(sequences, targets[kept], self.need[kept], budget, self.work)
        return Model(export.to_onnx(trained, int8=True), tokenizer, self.base, self.rows.summary())


def reference(path: Path, work: Path, base: str, budget: int) -> bundle.Rate:
    """Fine-tune on the undecoded rows whose ref_split is train, and judge the rest at even odds."""
    train, test = Rows.read(path, "ref_split", "train"), Rows.read(path, "ref_split", "test")
    teacher = Teacher(base)

    def encode(rows: Rows) -> list[list[int]]:
        return [tokens.cut(ids, REFERENCE_TOKENS) for ids in tokens.encode(teacher.tokenizer, rows.texts)]

    teacher.fine_tune(encode(train), train.labels, sampling.difficulty(train.texts, train.labels), budget, work)
    samples = [Sample(int(label), "", "", "test", False, []) for label in test.labels]
    return report.Scored(f"{base}, test", samples, network.predict(teacher, encode(test))).rate(0)
