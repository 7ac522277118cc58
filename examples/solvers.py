"""Fits a line and a quadratic by each solver, and draws them: python examples/solvers.py [FILE]."""

import sys

import numpy as np
from matplotlib import pyplot

import lineal

rng = np.random.default_rng(0)
year = rng.uniform(1990, 2020, 200)
data = {"year": year, "y": 40 + 0.1 * (year - 1998) ** 2 + rng.normal(0, 4, 200)}
grid = np.linspace(1990, 2020, 100)

figure, rows = pyplot.subplots(2, 4, figsize=(17, 8), layout="constrained")
for formula, (curves, *courses) in zip(["y ~ year", "y ~ year + I(year**2)"], rows, strict=True):
    exact = lineal.fit(formula, data)
    print(formula)
    curves.plot(year, data["y"], ".", color="0.7")
    for layer, solver in enumerate(["normal", "qr", "pinv", "gd", "sgd", "lsmr"]):
        fit = lineal.fit(formula, data, solver=solver)
        error = max(abs(fit.coef - exact.coef) / exact.se)
        print(f"  {solver:<7}{fit.solver.iterations:>4} steps, {error:.0e} se off: {fit.equation}")
        curves.plot(grid, fit.predict({"year": grid}), label=solver, linewidth=9 - 1.6 * layer)
        if solver in ("gd", "sgd"):
            fit.plot_convergence(ax=courses.pop(0))
    plain = lineal.GradientDescent(learning_rate=0.3, standardize=True)
    lineal.fit(formula, data, solver=plain).plot_convergence(ax=courses[0])
    courses[0].set_title("gd without acceleration, at a rate of 0.3")
    curves.set(title=formula, xlabel="year", ylabel="y")
    curves.legend()

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    pyplot.show()
