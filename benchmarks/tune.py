"""`python -m benchmarks.tune TRIALS FOLDER`: seconds for trials that do nothing, under Ray Tune, Optuna and MLflow.

Needs the environment of a private local Ray. The clock starts once a few trials have warmed the actors.
"""

import sys
import time
from pathlib import Path

import ray
from ray import tune
from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.tune.search.optuna import OptunaSearch

WARMING = 6


class Clock(tune.Callback):
    def __init__(self):
        self.times = []

    def on_trial_complete(self, **_):
        self.times.append(time.perf_counter())


def main(trials, folder):
    ray.init("local", num_cpus=2, include_dashboard=False, log_to_driver=False, _temp_dir=str(folder))
    clock, mirror = Clock(), MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="tune")
    search = tune.TuneConfig("min", "loss", OptunaSearch(seed=0), num_samples=WARMING + trials, reuse_actors=True)
    run = tune.RunConfig(storage_path=str(folder / "trials"), callbacks=[mirror, clock], verbose=0)
    space = {"C": tune.loguniform(1e-6, 1e-3)}
    tune.Tuner(lambda config: {"loss": config["C"]}, param_space=space, tune_config=search, run_config=run).fit()
    assert len(clock.times) == WARMING + trials
    (folder / "seconds").write_text(str(clock.times[-1] - clock.times[WARMING - 1]))
    ray.shutdown()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
