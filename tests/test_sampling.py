import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import KEY
from scipy import stats

from jaxrl.core import keys, sampling
from jaxrl.core.precision import Sum


def test_unrolled_keys_draw_what_jax_draws(precision):
    def draws(key):
        widths = [8, 16, 32] + [64] * (precision == "float64")
        derived = [jax.random.split(key, shape) for shape in (2, 20, (2, 3))]
        return (
            [jax.random.bits(key, (3, 5), f"uint{width}") for width in widths],
            [jax.random.key_data(key) for key in (*derived, jax.random.fold_in(key, 7))],
        )

    seed = keys.seed_from(KEY)
    plain, unrolled = keys.key_at(seed, 1, 5), keys.unrolled(keys.key_at(seed, 1, 5))
    jax.tree.map(np.testing.assert_array_equal, jax.jit(draws)(unrolled), jax.jit(draws)(plain))
    assert keys.random_word(plain) == jax.random.bits(plain, (), jnp.uint32)


def test_streams_steps_and_branches_are_uncorrelated():
    seed = keys.seed_from(KEY)

    def draws(step):
        key = keys.key_at(seed, 0, step)
        twigs = [twig for branch in keys.branches(key, 2) for twig in keys.branches(branch, 2)]
        related = key, keys.key_at(seed, 1, step), keys.key_at(seed, 0, step + 1)
        related += (*keys.branches(key, 2), *twigs)
        return jnp.stack([sampling.uniform(key, float) for key in related])

    drawn = np.asarray(jax.vmap(draws)(jnp.arange(100_000)))
    assert stats.kstest(drawn[:, 0], "uniform").pvalue > 1e-3
    assert abs(np.corrcoef(drawn.T) - np.eye(9)).max() < 4 / 100_000**0.5


def searched(key, weights):
    return sampling.choose_between(key, sampling.edges_of(weights))


@pytest.mark.parametrize("choose", [sampling.choose, searched])
@pytest.mark.parametrize("padding", [0, 40, 80])
def test_a_weight_of_zero_is_never_drawn(choose, padding, monkeypatch):
    weights = jnp.pad(jnp.array([0, 0.5, 0.4999998, 0]), (0, padding))
    for word, expected in ((0, 1), (2**32 - 1, 2)):
        monkeypatch.setattr(sampling, "random_word", lambda key, word=word: jnp.uint32(word))
        assert choose(KEY, weights) == expected


@pytest.mark.parametrize("choose", [sampling.choose, searched])
@pytest.mark.parametrize("count", [2, 12, 13, 65])
def test_draws_follow_the_weights(choose, count):
    weights = np.arange(1.0, count + 1)
    drawn = jax.vmap(choose, (0, None))(jax.random.split(KEY, 50_000), jnp.asarray(weights))
    assert stats.chisquare(np.bincount(drawn), 50_000 * weights / weights.sum()).pvalue > 1e-3


def test_long_sums_do_not_stall():
    total = jax.lax.fori_loop(0, 10**7, lambda _, total: total.add(jnp.float32(0.1)), Sum.zero())
    assert total.value == pytest.approx(1e6, rel=1e-6)
