"""Time the model of docs/own-models.md beside the built-in one that it restates, with a generic tag B.

python benchmarks/own_model.py
"""

import re
import tempfile
import time
from pathlib import Path

import numpy as np

import y4s

EVENTS, ROUNDS = 50_000, 5
DECAY = (
    "Decay Upsilon(4S)\n1 B0sig anti-B0sig B0 anti-B0 VSS_BMIX dm;\nEnddecay\n"
    "Decay B0sig\n1 D- e+ nu_e {} 1.2;\nEnddecay\nCDecay anti-B0sig\nEnd\n"
)


def seconds(folder: Path, model: str) -> float:
    (decay := folder / f"{model}.dec").write_text(DECAY.format(model))
    models, start = None if model == "HQET" else folder / "my_models.py", time.process_time()
    y4s.generate(decay, EVENTS, seed=1, stage="gen", threads=1, models=models)
    return time.process_time() - start


def main() -> None:
    manual = (Path(__file__).parents[1] / "docs" / "own-models.md").read_text("utf-8")
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "my_models.py").write_text(re.findall(r"```python\n(.*?)```", manual, re.S)[0])
        first, *later = ([seconds(Path(name), m) for m in ("HQET", "MY_DLNU")] for _ in range(ROUNDS + 1))
    built_in, own = np.median(later, axis=0) / EVENTS * 1e6
    print(f"First call: {first[0]:.1f} s built in, {first[1]:.1f} s own, with all compiling.")
    print(
        f"Then {built_in:.1f} and {own:.1f} µs an event: {built_in / own:.0%} of the built-in model's speed."
    )


if __name__ == "__main__":
    main()
