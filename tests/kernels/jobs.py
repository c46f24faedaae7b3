"""Small jobs that between them reach the main kernels. As a script, it prints their results."""

import json

import numpy as np

import fastmix


def results():
    rng = np.random.default_rng(0)
    z, control = fastmix.simulate(400, pi1=0.2, rng=0).z, rng.normal(size=200)
    found, counted = {}, {"control": control.round(), "alternative": "two-sided"}
    for name, x, options in (
        ("cdf", z, {"null": "normal"}),
        ("empirical", z, {"null": "empirical"}),
        ("controls", z, {"control": control, "alternative": "two-sided"}),
        ("multinomial", z, {"null": "normal", "method": "multinomial"}),
        ("mle", z.round(), {**counted, "method": "mle"}),
        ("mhde", z.round(), {**counted, "method": "mhde"}),
    ):
        fit = fastmix.fit(x, **options)
        scores = fit.score(x)
        found[name] = [fit.pi1, *scores.qvalue, *scores.lfdr]
    found["bootstrap"] = fastmix.fit(z, null="empirical").bootstrap(4, rng=0).distribution
    many = fastmix.simulate(70_000, rng=0).z  # Enough to be binned.
    found["binned"] = fastmix.fit(many, null="normal").score(z).qvalue
    density = fastmix.kde(many[:20_000])
    found["kde"] = [*density.pdf(z[:20]), *density.cdf(z[:20])]
    found["hodges_lehmann"] = [fastmix.hodges_lehmann(z)]
    x = rng.choice([-3, 3], 20, p=[0.3, 0.7]) + rng.normal(size=20)
    for fit in fastmix.fit_location(x, k=2, literal=True), fastmix.fit_normal_mixture(x):
        found[type(fit).__name__] = [*fit.locations, *fit.weights]
    return {name: list(map(float, values)) for name, values in found.items()}


if __name__ == "__main__":
    print(json.dumps(results()))
