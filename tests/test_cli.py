import json
import shlex
import sys
from pathlib import Path

import pytest

import jaxrl
from jaxrl.cli import main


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
