"""Runs fitted models over new rows.

Every prediction, from a `Fit`, from `Fits` or on the command line, takes the same way:

- `request` checks the options.
- `driver` reads the data, gives each row its weight, and collects an array or frames.
- `steps` answers one batch. It is the only part that many fits replace with their own.
- `rescaling` brings the answers to the scale that was asked for.

`scoring` measures the errors of predictions, and `inverting` goes from a response back to x.
"""

from lineal.fitting.predicting.driver import predict_frames, predict_values
from lineal.fitting.predicting.inverting import invert
from lineal.fitting.predicting.scoring import score

__all__ = ["invert", "predict_frames", "predict_values", "score"]
