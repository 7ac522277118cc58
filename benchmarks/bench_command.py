"""The whole ``lineal fit`` process on a small file, against the script that it replaces."""

import json
import sys
from pathlib import Path

from benchmarks.harness import agree, heading, race, report, run_process

FORMULA = "body_mass_g ~ flipper_length_mm + species"
PENGUINS = str(Path(__file__).parents[1] / "examples" / "penguins.csv")
LINEAL = str(Path(sys.executable).with_name("lineal"))
SCRIPT = f"""
import pandas as pd
import statsmodels.formula.api as smf

fit = smf.ols({FORMULA!r}, pd.read_csv({PENGUINS!r})).fit()
print(fit.summary())
print(fit.params["flipper_length_mm"])
"""


def run() -> None:
    heading("lineal fit on the penguins, the whole process")
    command = [LINEAL, "fit", FORMULA, PENGUINS]
    seconds, printed = race(
        {
            "lineal fit": lambda: run_process(command),
            "pandas and statsmodels": lambda: run_process([sys.executable, "-c", SCRIPT]),
            "lineal --help": lambda: run_process([LINEAL, "--help"]),
        },
        rounds=7,
        patience=20,
    )
    ours = json.loads(run_process([*command, "--json"]))["coefficients"]["flipper_length_mm"]
    agree("statsmodels", ours, float(printed["pandas and statsmodels"].split()[-1]))
    ratio = seconds["lineal fit"] / seconds["pandas and statsmodels"]
    report("time, as a share of the script's", ratio, at_most=0.5)
