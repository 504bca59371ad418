"""statsforecast's seconds for one series on one core: to choose a model, to fit its order again, and to apply it."""

import json
import sys
import time
import warnings

import numpy as np
from statsforecast.models import ARIMA, AutoARIMA

warnings.simplefilter("ignore")
series = np.load(sys.argv[1]).T[:4].copy()
AutoARIMA(seasonal=False).fit(series[0, :99]).forward(series[0, :99], h=1)  # whatever loads does so now

seconds = {"choose": 0.0, "refit": 0.0, "apply": 0.0}
for values in series:
    began = time.perf_counter()
    model = AutoARIMA(start_p=0, start_q=0, seasonal=False, ic="aic").fit(values)
    chosen = time.perf_counter()
    p, q, _, _, _, d, _ = model.model_["arma"]
    ARIMA((p, d, q)).fit(values)
    fitted = time.perf_counter()
    model.forward(values, h=1, fitted=True)
    for job, spent in zip(seconds, np.diff([began, chosen, fitted, time.perf_counter()]), strict=True):
        seconds[job] += spent / len(series)
print(json.dumps(seconds))
