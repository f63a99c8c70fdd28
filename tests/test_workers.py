import concurrent.futures
import os
import signal
import subprocess
import sys
import threading
import time

import jax
import overnight
import pytest
import xarray
from distributed import Client, LocalCluster

import jaxrl
from jaxrl.storage.store import Store
from jaxrl.sweeps import workers


@pytest.fixture(scope="module")
def undisturbed():
    return overnight.sweep()


def start(store, pause=0, **variables):
    command = [sys.executable, overnight.__file__, store, str(pause)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | variables)


@pytest.mark.parametrize("cores", [1, 2, 4])
def test_any_number_of_cores_gives_the_same_bits(cores, undisturbed, monkeypatch):
    monkeypatch.setattr(workers, "core_count", lambda: cores)
    xarray.testing.assert_identical(overnight.sweep(), undisturbed)


def test_processes_with_two_and_four_devices_share_a_store(undisturbed, tmp_path):
    stores = {2: tmp_path / "shared", 4: tmp_path / "own"}
    processes = {
        n: start(store, JAX_NUM_CPU_DEVICES=str(n), JAX_PLATFORMS="cpu")
        for n, store in stores.items()
    }
    processes[2].stdout.readline()  # It has stored one block, and has more to do.
    xarray.testing.assert_identical(overnight.sweep(store=stores[2]), undisturbed)
    for count, process in processes.items():
        assert int(process.communicate()[0]) == count
        xarray.testing.assert_identical(jaxrl.load(stores[count]), undisturbed)


def test_a_killed_sweep_goes_on_to_the_same_bits(undisturbed, tmp_path, monkeypatch):
    with start(tmp_path, pause=0.3) as process:
        process.stdout.readline()
        process.kill()
    assert process.returncode == -signal.SIGKILL
    missing = int(jaxrl.load(tmp_path)["unfinished"].sum())
    assert 0 < missing < 120
    write, written = Store.write, []
    monkeypatch.setattr(
        Store, "write", lambda *given: written.append(len(given[1].seeds)) or write(*given)
    )
    xarray.testing.assert_identical(overnight.sweep(store=tmp_path), undisturbed)
    assert sum(written) == missing


def test_ctrl_c_stops_long_runs_at_once():
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    threads, began = threading.active_count(), time.monotonic()
    overnight.sweep()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        overnight.sweep(steps=2 * 10**9)  # An hour's work.
    timer.join()
    assert threading.active_count() == threads
    assert time.monotonic() - began < 300


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_bits(undisturbed, tmp_path, monkeypatch):
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster) as client:
        processes, write, killed = client.run(os.getpid), Store.write, []

        def kill_once(*given):
            if not killed:
                waiting = client.processing()
                killed.append(max(waiting, key=lambda worker: len(waiting[worker])))
                assert waiting[killed[0]]
                os.kill(processes[killed[0]], signal.SIGKILL)
            write(*given)

        monkeypatch.setattr(Store, "write", kill_once)
        metrics = ["return", {"size": lambda agent, state: overnight.size(agent, state)}]
        results = overnight.sweep(executor=client, store=tmp_path, metrics=metrics)
        xarray.testing.assert_identical(results, undisturbed)


def test_workers_must_be_an_executor_with_this_jax(monkeypatch):
    with pytest.raises(jaxrl.InputError, match="executor must be"):
        overnight.sweep(executor=4)
    monkeypatch.setattr(workers, "platform", lambda: "JAX 0.0.1 on cpu")
    with (
        concurrent.futures.ThreadPoolExecutor() as pool,
        pytest.raises(jaxrl.InputError, match=f"0.0.1 on cpu, but this is JAX {jax.__version__}"),
    ):
        overnight.sweep(executor=pool)
