"""Run the RooFit example of docs/tutorials/ntuple.md, and compare its S with that of `y4s fit`.

    python benchmarks/roofit_example.py PYTHON_WITH_ROOT [ARGUMENT ...]

Such as `micromamba run -n root python`. That Python needs ROOT and NumPy, and no y4s.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import y4s

PAGE = Path(__file__).parents[1] / "docs" / "tutorials" / "ntuple.md"


def main(python):
    example = re.search(r"```python3\n(import ROOT\n.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1]
    with tempfile.TemporaryDirectory() as folder:
        y4s.produce("jpsi-ks", 20_000, Path(folder) / "ks.root", seed=1)
        ours = y4s.fit("cp", Path(folder) / "ks.root")
        run = subprocess.run(
            [*python, "-c", example], cwd=folder, stdout=subprocess.PIPE, text=True, check=True
        )
    value, error, status = map(float, re.search(r"^S (\S+) (\S+) status (\S+)", run.stdout, re.M).groups())
    print(f"RooFit: S = {value:.3f} ± {error:.3f}; y4s: S = {ours.quoted('S')}")
    # The events are the same, so the two differ only by their resolution models.
    if status or abs(value - ours.values["S"]) > ours.errors["S"]:
        sys.exit("RooFit's fit failed, or disagrees.")


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
