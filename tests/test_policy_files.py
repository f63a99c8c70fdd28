import json
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray
from probes import KEY, Corridor

import jaxrl
from jaxrl import envs, features, schedules

SEEN = np.float32([0.3, -0.02])
RAMP = np.arange(1.0, 9).reshape(4, 2) / 8


def own_network(seed):
    network = eqx.nn.MLP(2, 3, 4, 1, jax.nn.gelu, key=jax.random.key(seed))
    kind = features.Neural(network)
    return jaxrl.BoltzmannPolicy.init(
        jax.random.key(seed), envs.MountainCar(), features=kind, temperature=seed
    )


def with_tiles():
    values = jaxrl.LinearValues.init(KEY, envs.MountainCar(), features.TileCoding()).add(
        SEEN, 1, 0.1
    )
    return jaxrl.ValuePolicy(values, jaxrl.Boltzmann(schedules.Linear(2, 1, 10)), 5.0)


def deep_gaussian():
    kind = features.Neural(sizes=3, inputs=features.Fourier(1))
    env = envs.MountainCarContinuous()
    return jaxrl.GaussianPolicy.init(
        KEY, env, features=kind, squash=True, variance="state-dependent"
    )


@pytest.mark.parametrize(
    ("make", "seen"),
    [
        (lambda: jaxrl.LinearPolicy([0.1, 0.2], 1 / 3), SEEN),
        (lambda: jaxrl.BoltzmannPolicy(RAMP, features=features.Aggregation([3, 1, 0])), 1),
        (deep_gaussian, SEEN),
        (with_tiles, SEEN),
        (lambda: jaxrl.solve(jaxrl.tabulate(Corridor()), 0.9).policy, np.int32([1, 1])),
        (lambda: jaxrl.solve(jaxrl.tabulate(envs.Toy()), 0.9, horizon=3).policy, 1),
    ],
)
def test_a_policy_comes_back_whole(make, seen, tmp_path):
    jaxrl.save(policy := make(), tmp_path / "policy.nc")
    loaded = jaxrl.load(tmp_path / "policy.nc")
    assert jax.tree.structure(loaded) == jax.tree.structure(policy)
    jax.tree.map(np.testing.assert_array_equal, loaded, policy)
    act = jax.jit(lambda policy: policy(seen))
    jax.tree.map(np.testing.assert_array_equal, act(loaded), act(policy))


def test_own_code_comes_from_like_and_every_number_from_the_file(tmp_path):
    jaxrl.save(policy := own_network(1), path := tmp_path / "policy.nc")
    with pytest.raises(jaxrl.InputError, match=r"no file holds code\. Give like="):
        jaxrl.load(path)
    loaded = jaxrl.load(path, like=own_network(2))
    np.testing.assert_array_equal(loaded(SEEN).probabilities, policy(SEEN).probabilities)

    def push(parameters, seen):
        return parameters["gain"] * seen

    jaxrl.save(jaxrl.RulePolicy(push, {"gain": 3}), path)
    assert jaxrl.load(path, like=jaxrl.RulePolicy(push, {"gain": 0}))(2.0).mode() == 6
    with pytest.raises(jaxrl.InputError, match=r"needs your push.* has multiply in its place"):
        jaxrl.load(path, like=jaxrl.RulePolicy(jnp.multiply, {"gain": 0}))


def test_format_1_still_opens():
    policy = jaxrl.load(Path(__file__).parent / "data" / "policy-format-1.nc")
    hidden = np.tanh((SEEN / [1, 0.1]) @ RAMP[:2] + 0.5)
    choice = policy(SEEN)
    assert choice.mode() == pytest.approx(2 + 3 * np.tanh(hidden @ [1, -2] + 0.25), 1e-5)
    assert choice.base.std == pytest.approx(0.5 * np.e, 1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"policy_format_version": 2}, "needs a newer jaxrl"),
        ({"policy": "{"}, "is damaged"),
        ({"policy": "3"}, "describes no policy"),
        ({"policy": json.dumps({"class": "os.system", "fields": {"command": "ls"}})}, "is damaged"),
        ({"policy": json.dumps({"class": "LinearPolicy", "fields": {"weights": "a"}})}, "a number"),
    ],
)
def test_a_changed_file_is_refused(change, message, tmp_path):
    jaxrl.save(jaxrl.LinearPolicy([1.0]), path := tmp_path / "policy.nc")
    xarray.load_dataset(path, engine="scipy").assign_attrs(change).to_netcdf(path, engine="scipy")
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    jaxrl.save(jaxrl.LinearPolicy([1.0]), path := tmp_path / "policy.nc")
    with pytest.raises(jaxrl.InputError, match="Expected a policy or a sweep's results"):
        jaxrl.save(envs.Toy(), path)
    assert jaxrl.load(path).weights == [1]
