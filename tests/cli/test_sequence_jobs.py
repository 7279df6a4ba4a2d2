from pathlib import Path

import numpy as np
import pytest

from benchmarks import datasets

SENTENCES = [
    "The DT B-NP\ncat NN I-NP\nsleeps VBZ B-VP\n. . O",
    "Dogs NNS B-NP\nchase VBP B-VP\nthe DT B-NP\nold JJ I-NP\ncat NN I-NP",
    "It PRP B-NP\nsleeps VBZ B-VP\n. . O",
]


@pytest.fixture
def model(cli):
    Path("train.txt").write_text("\n\n".join(SENTENCES * 2) + "\n")
    facts = cli("train train.txt --format conll --cv 2 --json --out m.model").json
    assert (facts["n_rows"], facts["n_sequences"], facts["train_accuracy"]) == (24, 6, 1.0)


def test_tags_are_predicted_with_or_without_their_column(cli, model):
    Path("bare.txt").write_text("The DT\nmouse NN\nsleeps VBZ\n\nIt PRP\n")
    assert cli("predict m.model bare.txt").column == ["B-NP", "I-NP", "B-VP", "B-NP"]
    assert len(cli("predict m.model train.txt").column) == 24
    assert "structured SVM, chain" in cli("inspect m.model").out


def test_chunk_f1_counts_whole_chunks_and_unseen_tags_count_as_wrong(cli, model):
    Path("test.txt").write_text("The DT B-NP\ncat NN B-NP\nsleeps VBZ B-VP\n. . B-NEW\n")
    result = cli("evaluate m.model test.txt --json")
    # Of 4 true chunks and 2 found, only the verb phrase is in both.
    assert (result.json["accuracy"], result.json["chunk_f1"]) == (0.5, pytest.approx(2 / 6))
    assert "test.txt, line 4: the model does not know the label 'B-NEW'" in result.err


def test_a_ragged_line_is_named(cli, model):
    Path("bad.txt").write_text("The DT B-NP\ncat I-NP\n")
    assert "bad.txt, line 2" in cli("evaluate m.model bad.txt").err


def test_a_table_of_sequences_learns_from_the_label_before(cli):
    """Only a sequence's first row shows its label, so rows alone can't be told apart."""
    starts = np.random.default_rng(0).integers(2, size=30)
    rows = [
        (f"s{k}", (2 * start - 1) * (step == 0), ["off", "on"][(start + step) % 2])
        for step in range(4)
        for k, start in enumerate(starts)
    ]
    Path("t.csv").write_text("run,cue,state\n" + "".join("{},{},{}\n".format(*r) for r in rows))
    facts = cli("train t.csv --target state --sequence run --tune --test t.csv --json --out m").json
    assert facts["test_accuracy"] == facts["cv_accuracy"] == 1.0
    assert cli("predict m t.csv --keep run").column == [row[2] for row in rows]
    assert cli("train t.csv --target state --sequence run --kernel rbf").status == 2


def test_conll_2000(cli):
    train, test = (datasets.path(f"conll2000.{part}.txt.xz") for part in ("train", "test"))
    facts = cli("train --format conll -C 0.1 --json", train, "--test", test).json
    assert facts["test_accuracy"] >= 0.957
    assert facts["test_chunk_f1"] >= 0.93
