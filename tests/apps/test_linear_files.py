import bz2
import gzip
import re

import pytest
from apps.linear_harness import libsvm_text, two_classes

QUICK = "--lr 4 --passes 2"
CLEAN = libsvm_text(*two_classes())


def each_line(change):
    return "".join(change(line.split()) + "\n" for line in CLEAN.splitlines())


SAME_AS_CLEAN = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom and no last line end": "\ufeff" + CLEAN.rstrip(),
    "comments and blanks": "# café\n\n" + CLEAN.replace("\n", " \t# 9:9\n \n").replace(" ", " \t"),
    "qid and zeros": each_line(lambda words: " ".join([words[0], "qid:4", *words[1:], "99:0"])),
    "unsorted": each_line(lambda words: " ".join([words[0], *reversed(words[1:])])),
    "index 0": libsvm_text(*two_classes(), first_index=0),
    "the highest index": libsvm_text(*two_classes(), first_index=2**31 - 6),
    "labels 1 and 2": re.sub(r"(?m)^-1", "1.0", re.sub(r"(?m)^1", "+2", CLEAN)),
    "labels 0, -0 and 1": re.sub(r"(?m)^-1", "0", re.sub(r"(?m)^-1", "-0", CLEAN, count=9)),
    "a line longer than a chunk": CLEAN.replace(" ", " " * 600_000, 1),
    "gzip": gzip.compress(CLEAN.encode()),
}


def test_files_as_people_save_them_give_the_clean_result(linear):
    def result(contents):
        linear.write("rows", contents)
        return linear.runs(f"--train rows --test rows {QUICK}")["test_loss"][0]

    expected = result(CLEAN)
    for name, contents in SAME_AS_CLEAN.items():
        assert result(contents) == pytest.approx(expected, rel=1e-9), name


def test_a_wider_or_narrower_test_file_lines_up(linear):
    linear.write("train", "1 0:1\n1 5:1\n-1 2:1\n-1 9:1\n" * 5)
    linear.write("test", "-1 2:1\n1 5:1\n1 5:1 7:-50 4000000:-50\n-1 1:50 2:1\n")
    assert linear.runs("--train train --test test")["test_accuracy"][0] == 1


def test_a_class_that_only_the_test_file_has_counts_as_wrong(linear):
    linear.write("train", "1 1:1\n2 2:1\n3 3:1\n")
    linear.write("test", "1 1:1\n4 2:1\n")
    assert linear.runs(f"--train train --test test {QUICK}")["test_accuracy"][0] == 0.5
    assert "such as 4, count as wrong" in linear.printed


def test_two_classes_spelled_differently_are_refused(linear):
    linear.write("train", CLEAN)
    linear.write("test", "1 1:1\n0 1:1\n")
    message = linear.refused("--train train --test test")
    assert "test: it has the label 0, but the training file has -1,1" in message


REFUSED = {
    "line 3: '2:x' has a value that is no number": "1 1:1\r\n\r\n-1 2:x\r\n",
    "line 1: '1:0,5' has a value": "1 1:0,5\n",
    "line 1: '1:nan' has a value": "1 1:nan\n",
    "line 1: '1:1e200' has a value": "1 1:1e200\n",
    "line 2: '2:' has a value": "1 1:1\n-1 2:",
    "line 1: '-1:1' is not index:value": "1 -1:1\n",
    "line 1: '2147483648:1' has an index past the limit of 2147483647": "1 2147483648:1\n",
    "line 1: '99999999999999999999:1' has an index past": "1 99999999999999999999:1\n",
    "line 1: index 2 appears twice": "1 2:1 1:1 2:0\n",
    "line 1: '1,2' is not a label": "1,2 1:1\n",
    "line 1: '1:1' is not a label": "1:1 2:1\n",
    # The first chunk of 2^18 bytes ends between a CR and its LF.
    "line 3: 'x' is not index:value": "1 1:1".ljust(2**18 - 1) + "\r\n-1 1:2\r\n1 x\r\n",
    "line 1: it is not plain ASCII text": bz2.compress(CLEAN.encode()),
    "its gzip data is cut short": gzip.compress(CLEAN.encode())[:-20],
    "it has no rows": "# nothing\n",
    "no row has a feature": "1\n-1 4:0\n",
    "every row has the label 1": "1 1:1\n1 1:2\n",
    "its 3 labels, such as 0.5, do not look like classes": "0.5 1:1\n1.5 1:2\n2 1:3\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(linear, cause):
    linear.write("rows", REFUSED[cause])
    assert f"fracopt: rows: {cause}" in linear.refused("--train rows")
    assert not (linear.folder / "results").exists()


def test_a_missing_or_oversized_file_is_refused(linear):
    assert "rows: it cannot be read: No such file" in linear.refused("--train rows")
    with (linear.folder / "rows").open("wb") as file:
        file.truncate(8_000_000_001)
    assert "over the limit of 8000000000 bytes" in linear.refused("--train rows")
