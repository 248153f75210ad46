"""Damaged input is read or refused, and never crashes. KITH_FUZZ_ROUNDS makes the search longer."""

import os
import random
from contextlib import suppress

import pytest

from features.core.errors import KithError
from features.reading import INTERACTIONS, SCORES, TRUST, USERS, ReadOptions, read_frame, read_item_table

ROUNDS = int(os.environ.get("KITH_FUZZ_ROUNDS", "40"))
SAMPLES = [
    'user,item,rating,time,text\n1,a,4.5,2024-01-31 18:30 EST,"x\ny"\n2.0,b,,31/01/24,"\\""\n',
    "1\t2\t3\t881250949\n4\t5\t1\t20240131\n6\t7\t2\t\\N\n",
    '# note\n"user" "friend" "blocked"\n"1" 1 2 TRUE\n"2" 3 4 FALSE\n',
    '{"user":1,"item":"a","ts":"30-May-97","liked":true,"type":[1]}\n{"user":2,"item":3.5,"count":2}\n',
    '[{"user":1,"item":"a","date":"2024-01-31T18:30+01:00","split":"test"},{"user":2,"item":null}]',
    "item;lat;lon;tags;price\n1;4,5;3;a|b;9\n2;;;;\n",
    "%%MatrixMarket matrix coordinate integer symmetric\n3 3 2\n2 1 1\n3 2 4\n",
]
PIECES = [
    *'"\\,;\t\n\r |:#%-+./{}[]09eé\0\x01\ufeff٣',
    "::",
    "NULL",
    "1e+999",
    "9" * 30,
    "user",
    "...",
    " GMT+99",
    " A/B",
]


def damaged(text, chance):
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(text) + 1)
        start = chance.randrange(len(text) + 1)
        piece = chance.choice(["", chance.choice(PIECES), chance.choice(PIECES), text[start : start + 12]])
        text = text[:at] + piece + text[at + chance.choice([0, 0, 1, 5, 40]) :]
    return text


@pytest.mark.parametrize("sample", range(len(SAMPLES)))
def test_damage_is_read_or_refused(tmp_path, sample):
    chance, path = random.Random(sample), tmp_path / "file"
    for _ in range(ROUNDS):
        path.write_bytes((text := damaged(SAMPLES[sample], chance)).encode())
        columns = chance.choice([None] * 6 + ["user,item...", "user,item,_,timestamp", "user,friend,weight"])
        options = ReadOptions(columns=columns, missing_ids=chance.choice(["refuse", "skip"]))
        with suppress(KithError):
            read_item_table(path, options)
        for kind in (INTERACTIONS, chance.choice([TRUST, USERS, SCORES])):
            try:
                frame = read_frame(path, kind, options)
            except KithError as error:
                assert str(path) in str(error), text
            else:
                assert all(id and id == id.strip() for id in frame["user"]), text
                assert frame["line"].is_monotonic_increasing, text


@pytest.mark.parametrize("unit", ["1", "(", "1,", "a ", '"', "1.", "{"])
def test_a_huge_first_line_is_refused(read, unit):
    """A pattern that backtracks would take hours over it."""
    with pytest.raises(KithError):
        read(unit * 200_000 + " x\n1,2,3,4,5\n")
