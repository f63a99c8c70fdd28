import math

import numpy as np
import pytest

import jaxrl
from jaxrl import envs

CLEAN = "state,action,next_state,probability,reward\nNA,go,007,0.25,-1.5\nNA,go,NA,0.75,2000\n"
MAP = "type octile\nheight 3\nwidth 4\nmap\n..T.\n.G@.\n....\n"
LEVELS = """Title: two levels
##########

; 1
#####
#@$.#
#####
Author: nobody

  ####
###-.#
#p-b-#
######
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="file.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return jaxrl.read(tmp_path / name, **options)

    return read


def value(env):
    return jaxrl.solve(jaxrl.tabulate(env), 1).start_value


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace(",", " , ") + "# a note\n",
        "\ufeffTitle;;\r\n\r\nSTATE;Action;Next State;PROB;Reward (€);\r\n"
        "NA;go;007;0,25;-1,5;\r\n;;;;;\r\nNA;go;NA;0,75;2.000,0;\r\n",
        'r,p,note,idstateto,idaction,idstatefrom\n−1.5,25%,"a, b",007,go,NA\n"2,000",3/4,,NA,go,NA',
        's,a,s\',p,r\nNA,go,007,"0,25","(1,5)"\nNA,go,NA,"0,75",2\xa0000\n',
    ],
)
def test_tables_as_people_save_them(read, text):
    rows = read(text, "file.txt").to_table().iloc[:, :5].values.tolist()
    assert rows == [["NA", "go", "007", 0.25, -1.5], ["NA", "go", "NA", 0.75, 2000]]


def test_the_start_is_the_first_state_unless_named(read):
    text = "state,action,next_state,probability,reward\n2,a,1,1,5\n1,a,0,1,1\n"
    assert (value(read(text)), value(read(text, start=1))) == (6, 1)


def test_an_accent_is_one_label_however_it_is_typed(read):
    mdp = read("s,a,next,p,r\nus\u00e9,go,use\u0301,1,1\n")
    assert mdp.states.tolist() == ["us\u00e9"]


def test_a_saved_table_reads_back(read):
    text = jaxrl.tabulate(envs.CliffWalking()).to_table().to_csv()
    assert value(read(text, start=36)) == -13


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("0.25", "0.85"),
            'rows 2, 3: the probabilities of state "NA", action "go" sum to 1.6',
        ),
        (CLEAN.replace("0.25", "-0.25"), "row 2: a probability of .* is -0.25"),
        (CLEAN.replace("0.25", ""), "row 2: the probability is missing"),
        (CLEAN.replace("007", ""), "row 2: the next state is missing"),
        (CLEAN.replace("2000", "lots"), 'row 3: the reward "lots" is not a number'),
        (CLEAN.replace("2000", "nan"), 'row 3: the reward "nan" is not a number'),
        (CLEAN.replace("0.25", "0,25"), "row 2: there are more cells"),
        (CLEAN.replace("007", "na"), "row 2: the next state 'na' has no rows, but 'NA' has"),
        (CLEAN.replace("reward", "cost"), "row 1: the header names no column for reward"),
        (CLEAN.replace("reward", "reward,r"), 'both "reward" and "r" could be'),
        ("s;a;next;p;r\nx;go;y;1;1,234\n", 'row 2: the reward "1,234" could be 1.234 or 1234'),
        ("s;a;next;p;r\nx;go;y;1;1.234\n", "could be 1.234 or 1234"),
        (CLEAN.replace("007", "usé").encode("cp1252"), "row 2: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.splitlines()[0], "has no rows"),
        ("1,A,2,1,1\n", "no column for"),
        ("\n", "is empty"),
    ],
)
def test_bad_tables(read, text, message):
    with pytest.raises(jaxrl.InputError, match=f"file.csv.*{message}"):
        read(text)


def test_a_map_with_four_and_eight_moves(read):
    ends = {"start": (0, 0), "goal": "0,3"}
    assert value(read(MAP, "a.map", **ends)) == -7
    eight = read(MAP.replace("\n", "\r\n") + "\r\n", "a.txt", moves=8, **ends)
    assert value(eight) == pytest.approx(-5 - math.sqrt(2))  # No corner of a wall is cut.
    assert value(read(MAP, "a.map", start=(2, 2), goal=(2, 2))) == 0


@pytest.mark.parametrize(
    "text",
    [
        "S#.\n..G\n",
        "My maze\n\n  s#.\n  ..g\n\nby me\n",
        "+-+-+\n|S| |\n|  E\n+-+-+",
        "█████\n█A█ █\n█  B█\n█████",
    ],
)
def test_drawn_mazes(read, text):
    assert value(read(text, "maze.txt")) == -3


def test_an_unreachable_goal(read):
    assert value(read("S#G", "maze.txt")) == -np.inf


def test_sokoban_collections(read):
    assert [value(read(LEVELS, "a.txt", level=level)) for level in (1, 2)] == [-1, -np.inf]
    assert value(read("6#|#@-$.#|6#", "a.sok")) == -2


@pytest.mark.parametrize(
    ("text", "name", "options", "message"),
    [
        (MAP, "a.map", {"start": (0, 2), "goal": (0, 0)}, "row 0 and column 2, is in a wall"),
        (MAP, "a.map", {"start": (0, 0), "goal": (3, 0)}, "outside the maze"),
        (MAP, "a.map", {"start": (0, 0)}, "marks no goal"),
        (MAP, "a.map", {"goal": (0, 0)}, "marks no start"),
        (MAP, "a.map", {"start": "0", "goal": "0,0"}, "a row and a column"),
        (MAP, "a.map", {"start": "0,1", "goal": "0,0", "moves": 6}, "4 or 8"),
        (MAP, "a.map", {"level": 1}, "level does not apply"),
        (MAP[:-5], "a.map", {}, "the height is 3, but 2 rows follow"),
        (MAP[:-2], "a.map", {}, "line 7: the row has 3 cells, not 4"),
        ("S..\n.?G", "a.txt", {}, "line 2: '\\?' is no kind of cell"),
        ("Dear diary", "a.txt", {}, "holds no"),
        (LEVELS, "a.sok", {"level": 3}, "no level 3: its levels go from 1 to 2"),
        (LEVELS, "a.sok", {"level": 0}, "no level 0"),
        (LEVELS.replace("$", "x"), "a.sok", {}, "line 6: 'x' is no kind of cell"),
        (LEVELS.replace("$", " "), "a.sok", {}, "level 1 at line 5: .* as many goals as boxes"),
        (LEVELS[:-7], "a.sok", {"level": 2}, "cut short"),
        (CLEAN, "a.csv", {"start": "na"}, "no state 'na'"),
    ],
)
def test_bad_files(read, text, name, options, message):
    with pytest.raises(jaxrl.InputError, match=f"{name}.*{message}"):
        read(text, name, **options)
