"""What the benchmark asks of a program: the fields of `systems.Job`, from the environment."""

import json
import os
from types import SimpleNamespace

JOB = SimpleNamespace(**json.loads(os.environ["BENCHMARK_JOB"]))
