from pathlib import Path

import numpy as np
import pytest

from benchmarks import datasets
from maxmargin import read_conll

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


UNIVERSAL = (
    "# sent_id = 1\n# text = Ann's up\n1-2\tAnn's\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "1\tAnn\tAnn\tPROPN\tNNP\t_\t3\tnsubj\t_\t_\n2\t's\tbe\tAUX\tVBZ\t_\t3\tcop\t_\t_\n"
    "2.1\tis\tbe\tAUX\t_\t_\t_\t_\t3:cop\t_\n3\tup\tup\tADV\tRB\t_\t0\troot\t_\tSpaceAfter=No\n\n"
)


@pytest.mark.parametrize(
    ("target", "tags"),
    [([], ["PROPN", "AUX", "ADV"]), (["--target", "xpos"], ["NNP", "VBZ", "RB"])],
)
def test_conllu_is_tagged_from_its_words_alone(cli, target, tags):
    Path("t.conllu").write_text(UNIVERSAL * 3)
    assert cli("train t.conllu --out m --json", *target).json["classes"] == sorted(tags)
    assert cli("evaluate m t.conllu --json").json["accuracy"] == 1
    Path("words").write_text("Ann\n's\nup\n")
    assert cli("predict m words").column == tags
    assert read_conll("t.conllu", target=target[-1] if target else None)[1] == [tags] * 3


def test_the_target_picks_a_column_and_later_ones_are_no_inputs(cli):
    Path("t.conll").write_text("Ann NNP B-NP\nsleeps VBZ B-VP\n\n" * 3)
    assert cli("train t.conll --target 2 --out m --json").json["classes"] == ["NNP", "VBZ"]
    Path("new.conll").write_text("Ann NNP B-VP\nsleeps VBZ B-NP\n")
    assert cli("evaluate m new.conll --json").json["accuracy"] == 1
    assert "from 1 to 3" in cli("train t.conll --target 4").err


@pytest.mark.parametrize("comment", ["#sent_id = 1", "#", "#newpar", "#" + "\t_" * 9])
def test_in_conllu_any_line_that_starts_with_a_hash_is_a_comment(in_tmp, comment):
    Path("t").write_text(f"{comment}\n{UNIVERSAL}".replace("\n3\t", f"\n{comment}\n3\t") * 2)
    assert read_conll("t")[1] == [["PROPN", "AUX", "ADV"]] * 2


def test_a_comment_is_no_token_but_a_hash_sign_is(in_tmp):
    Path("t").write_text("# id s1\tdomain=en\nAnn _ _ B-PER\nsleeps _ _ O\n\n# _ _ O\n1 _ _ O\n")
    assert read_conll("t")[1] == [["B-PER", "O"], ["O", "O"]]


@pytest.mark.parametrize(
    "tags",
    [
        "B-P O B-P I-P",
        "I-P O I-P I-P",
        "S-P O B-P E-P",
        "U-P O B-P L-P",
        "W_P O B_P E_P",
        "P-S O P-B P-E",
        "B O B I",
    ],
)
def test_chunks_are_scored_in_every_scheme(cli, tags):
    rows = [
        f"{word} {tag}\n"
        for word, tag in zip(["Ann", "met", "Bo", "Lee"], tags.split(), strict=True)
    ]
    Path("t.conll").write_text(("".join(rows) + "\n") * 10)
    cli("train t.conll --out m")
    Path("t.conll").write_text("".join(["Ann O\n", *rows[1:]]))
    assert cli("evaluate m t.conll --json").json["chunk_f1"] == pytest.approx(2 / 3)
