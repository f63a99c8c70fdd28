import io
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

import jaxrl
from jaxrl.cli import main
from jaxrl.storage.store import Store


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run a command line in an empty folder, and return its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["jaxrl", *shlex.split(line)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


def test_list(command):
    _, output, _ = command("list")
    assert all(name in output for name in [*jaxrl.envs.registry, *jaxrl.agents.registry])


def test_solve(command):
    assert "6.32746431" in command("solve taxi --discount 0.99")[1]
    answer = json.loads(command("solve frozen-lake --discount 0.9 --set slip=0 --json")[1])
    assert answer["start_value"] == pytest.approx(0.9**5)
    assert (answer["converged"], answer["states"]) == (True, 16)


def test_sweep_then_plot_replaces_nothing(command):
    line = "sweep frozen-lake q-learning --seeds 2 --steps 500"
    status, output, _ = command(line)
    assert (status, "18 runs" in output, "0.542" in output) == (0, True, True)
    first = Path("frozen-lake-q-learning.nc").read_bytes()
    assert "frozen-lake-q-learning-2.nc" in command(line)[1]
    assert "already exists" in command(f"{line} -o frozen-lake-q-learning.nc")[2]
    assert Path("frozen-lake-q-learning.nc").read_bytes() == first
    assert command("plot frozen-lake-q-learning.nc")[0] == 0
    assert Path("frozen-lake-q-learning.png").read_bytes().startswith(b"\x89PNG")
    assert "no kind of picture" in command("plot frozen-lake-q-learning.nc -o x.txt")[2]


SWEEP = """
env = "a.csv"
seeds = 4
steps = 40
discount = 0.5
[agents."=greedy"]
name = "sarsa"
exploration.epsilon = 0
[agents.sarsa]
[grid]
step-size = [0.25, 0.5]
"""


def test_a_sweep_from_a_file_is_extended_summarised_and_drawn(command):
    Path("lab").mkdir()
    Path("lab/a.csv").write_text(TABLE.format(1))
    Path("lab/a.toml").write_bytes(SWEEP.replace("\n", "\r\n").encode("utf-8-sig"))
    status, output, _ = command("sweep lab/a.toml")
    assert (status, "16 runs" in output, "Picked on the first 2 seeds" in output) == (0, True, True)
    assert "24 runs" in command("sweep lab/a.toml --seeds 2:6 -g step_size=0.25,0.5,1")[1]
    assert jaxrl.load("lab/a.store")["diverged"].shape == (2, 3, 6)
    assert "steps of the sweep was 40 and is 50" in command("sweep lab/a.toml --steps 50")[2]
    assert command("summary lab/a.store --tuned --statistic iqm -o a.csv")[0] == 0
    assert "\n'=greedy," in Path("a.csv").read_text()
    assert "already exists" in command("summary lab/a.store -o a.csv")[2]
    assert command("plot lab/a.store --by step-size --by agent --metric regret")[0] == 0
    assert Path("lab/a.png").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "gives no env"),
        ('env = "toy"\nagents = sarsa', "not valid TOML: Invalid value (at line 2"),
        ('env = "toy"\nagents = "sarsa"\nstep = 5', 'Did you mean "steps"'),
        ('env = "toy"\nagents = "sarsa"\nsteps = "many"', "steps must be a number"),
        ('env = "toy"\nagents = "sarsa"\n[set]\nseeds = 5', "goes above any [table]"),
        ('env = "gymnasium:os:Toy-v0"\nagents = "sarsa"', "names a module"),
    ],
)
def test_bad_sweep_files(command, text, message):
    Path("a.toml").write_text(text)
    status, _, errors = command("sweep a.toml")
    assert (status, message in errors) == (2, True), errors


def test_an_interrupted_sweep_goes_on(command, monkeypatch):
    line = "sweep toy sarsa -g step_size=log-uniform:0.01:1 --samples 4 --steps 50 --metric reward"
    write, written = Store.write, []

    def interrupt_the_third(*given):
        if len(written) == 2:
            written.append(0)
            raise KeyboardInterrupt
        write(*given)
        written.append(len(given[1].seeds))

    monkeypatch.setattr(Store, "write", interrupt_the_third)
    status, _, errors = command(line)
    assert (status, "the same command goes on" in errors) == (130, True)
    assert "128 runs" in command(line)[1]
    assert (sum(written), [path.name for path in Path().iterdir()]) == (128, ["toy-sarsa.nc"])


def test_games_and_hidden_states_are_solved_and_swept(command):
    assert "-0.05555556" in command("solve kuhn-poker")[1]
    assert json.loads(command("solve tiger --json")[1])["start_value"] == pytest.approx(19.371368)
    assert "with the state in view" in command("show tiger")[1]
    assert "by return" in command("sweep tiger sarsa --seeds 1 --steps 50 -g step_size=1")[1]
    assert "by exploitability" in command("sweep kuhn-poker self-play --seeds 1 --steps 50")[1]


def test_a_person_plays_the_perfect_agent_and_a_saved_policy(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("ten\n1\n1\n2\n4\n"))
    output = command("play tic-tac-toe")[1]  # Each of its replies is forced.
    assert re.findall(r"computer plays (\d)", output) == ["5", "3", "7"]
    assert all(
        text in output for text in ("is no move", "1 is not allowed", " X | 2 | 3", "You lose.")
    )
    jaxrl.save(jaxrl.TabularPolicy([[1, 0]] * 27), "folds.nc")
    monkeypatch.setattr(sys, "stdin", io.StringIO("Bet\n"))
    assert "You win." in command("play kuhn-poker --policy folds.nc --second")[1]
    assert "The policy observes" in command("play tic-tac-toe --policy folds.nc")[2]


def test_sweep_counts_divergence(command):
    _, output, errors = command("sweep toy sarsa -g step-size=0.5,1e9 --metric reward --steps 99")
    assert "32 of 64 runs diverged" in errors
    assert "32 of 32" in output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve taxy", 'Did you mean "taxi"'),
        ("solve taxi --discount 1.5", "between 0 and 1"),
        ("sweep taxi q-learning -g epsilon=0.1", 'Did you mean "exploration.epsilon"'),
        ("sweep taxi q-learning -g step_size=nan", "finite number"),
        ("sweep taxi q-learning -g step_size=", "empty"),
        ("sweep taxi q-learning -g step_size", "PATH=VALUE"),
        ("sweep taxi q-learning -g discount=0.5,0.9", "--metric-discount"),
        ("sweep taxi q-learning --steps 0", "steps must be at least 1"),
        ("plot missing.nc", "missing.nc"),
    ],
)
def test_bad_input_gets_one_line(command, line, message):
    status, output, errors = command(line)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors


TABLE = "state,action,next_state,probability,reward\n[b]$\\x$,go,007,1,2\n007,stay,007,1,{}\n"


@pytest.mark.parametrize(
    ("loop", "value", "status"),
    [(0, 2, "solved"), (-1, "-Infinity", "unreachable"), (1, "Infinity", "unbounded")],
)
def test_json_is_strict(command, loop, value, status):
    Path("a.csv").write_text(TABLE.format(loop))
    answer = json.loads(command("solve a.csv --discount 1 --json")[1], parse_constant=pytest.fail)
    assert answer["start_value"] == answer["values"]["[b]$\\x$"] == value
    assert (answer["status"], answer["states"], answer["policy"]["007"]) == (status, 2, "stay")


def test_a_maze_is_solved_shown_and_swept(command):
    Path("a.txt").write_text("S#G\n...\n")
    assert "discount 1.0" in command("solve a.txt")[1]
    assert "S#G\n→→↑\n4 moves" in command("show a.txt")[1]
    assert "by regret" in command("sweep a.txt sarsa --steps 200 --seeds 2 -g step_size=1")[1]
    Path("a.txt").write_text("S#G\n")
    assert "The goal is unreachable" in command("solve a.txt")[1]


def test_a_puzzle_is_shown_and_swept(command):
    Path("a.xsb").write_text("#######\n#@ $ .#\n#######\n")
    assert "rRR" in command("show a.xsb")[1]
    assert "by regret" in command("sweep a.xsb sarsa --steps 200 --seeds 2 -g step_size=1")[1]
    assert "--max-states" in command("solve a.xsb --max-states 2")[2]


@pytest.mark.parametrize(
    ("source", "text"),
    [("grid-4x3", "0.812 →"), ("a.csv", "[b]$\\x$"), ("sokoban", "12 moves"), ("maze", "26 moves")],
)
def test_show_in_the_terminal_and_as_a_picture(command, source, text):
    Path("a.csv").write_text(TABLE.format(0))
    assert text in command(f"show {source}")[1]
    assert command(f"show {source} -o plan.png")[0] == 0
    assert Path("plan.png").read_bytes().startswith(b"\x89PNG")


def test_a_large_model_is_shown_as_an_episode(command):
    assert "drop off" in command("show taxi")[1]
    assert "too large to draw" in command("show taxi -o plan.png")[2]
