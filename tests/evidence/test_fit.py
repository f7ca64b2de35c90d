import numpy as np

from calibrate.evidence.fit import Sample, fit_limit, tightened


def test_where_hangs_cost_time_a_hidden_tail_gets_less_margin_and_still_enough():
    needs = np.random.default_rng(0).lognormal(3, 1, 20_000)
    limit = np.quantile(needs, 0.95)
    fit = fit_limit(Sample(np.minimum(needs, limit), needs > limit, "call"), 0.005, "need over")
    tight = tightened(fit, "need over")
    assert tight.is_censored
    assert np.quantile(needs, 0.995) < tight.best < 0.9 * fit.best
