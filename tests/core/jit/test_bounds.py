"""Every kernel runs once with each index checked, and gives what the normal run gives.

For a new kernel, add a function with `@case` that reaches it through a public call.
"""

import gc
import importlib
import os
import pickle
import pkgutil
import subprocess
import sys
import warnings
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from samples import columns_of

import y4s
from y4s.core.jit import kernel

CASES = {}
LISTS = "mc,tracks,hits,photons,klongs"


def case(function):
    """It takes a scratch folder, and returns an awkward array or a dictionary of numbers."""
    CASES[function.__name__] = function
    return function


def fitted(result):
    return dict(result.values) | {f"error of {name}": error for name, error in result.errors.items()}


@case
def generic_pairs(_):
    return y4s.generate("generic", 5000, seed=7, keep=LISTS)


@case
def dalitz_plot_with_cp_violation(folder):
    term = "AMPLITUDE RESONANCE {} ANGULAR AC TYPE RBW_ZEMACH COEFFICIENT POLAR_RAD 1 0"
    line = f"PTO3P MAXPDF 1 {term.format('BC rho0')} CONJUGATE dm 1 -0.78 {term.format('AB K*+')}"
    blocks = (f"Decay {b}\n1 K_S0 pi+ pi- {line};\nEnddecay\n" for b in ("B0", "anti-B0"))
    (folder / "dalitz.dec").write_text("".join(blocks))
    return y4s.generate(folder / "dalitz.dec", 300, seed=7, stage="gen")


@y4s.decay_model(amplitudes=True)
def my_model(p, args):
    return p[0, 0], args[0], 1j * p[1, 1]


@case
def rare_and_own_models(folder):
    lines = ["pi0 K*0 eta MY_MODEL 2", "K*0 tau+ tau- BTOSLLBALL", "Xsd e+ e- BTOXSLL", "D- e+ nu_e FLATQ2"]
    block = "".join(f"1 {line};\n" for line in lines)
    (folder / "own.dec").write_text(f"Decay B0\n{block}Enddecay\nCDecay anti-B0\n")
    return y4s.generate(folder / "own.dec", 500, seed=7, stage="gen", models=my_model)


@case
def b_tube(_):
    settings = {"vertexing.constraint": "b-tube"}
    return y4s.generate("jpsi-ks", 1000, seed=7, keep=LISTS, detector="belle2", settings=settings)


@case
def other_taggers(_):
    kinds = "trees", "product", "multidimensional"
    return {
        k: y4s.generate("jpsi-ks", 500, seed=7, settings={"tagging.tagger": k}).r.to_numpy() for k in kinds
    }


@case
def table_tagger_and_background(_):
    return y4s.generate("d-pi", 500, seed=7, settings={"tagging.tagger": "table", "background.mode": "d-pi"})


@case
def continuum_with_a_charm_tag(_):
    return y4s.generate("ccbar-kpi", 200, seed=7, keep=LISTS, detector="belle2")


@case
def hepmc_input(folder):
    events = y4s.generate("generic", 300, seed=7, stage="gen")
    y4s.write(events[["mc"]], folder / "a.hepmc", force=True)
    text = (folder / "a.hepmc").read_text().replace(" -521 ", " -531 ")  # so some events have no pair
    (folder / "a.hepmc").write_text(text)
    return y4s.generate(folder / "a.hepmc", 300, seed=7, keep=LISTS)


@case
def selections(_):
    options = {"seed": 7, "all_candidates": True}
    found = {
        name: y4s.generate(name, 300, reconstruct=name, **options)
        for name in ("dstar-rho", "jpsi-ks", "jpsi-kl")
    }
    found["skimmed"] = y4s.generate("generic", 3000, reconstruct="d0-pi", **options)
    found["by truth"] = y4s.generate("dstar-lnu", 300, seed=7, daughters=True)
    return {name + path: values for name, each in found.items() for path, values in columns_of(each).items()}


@case
def own_vertices(_):
    tracks = y4s.generate("jpsi-ks", 300, seed=7, keep="tracks").tracks
    constraints = {}, {"ip_size": (0.01, 0.002, 0.3)}, {"ip_size": (0.01, 0.002, 0.3), "tube": (0, 0, 1)}
    groups = tracks[:, :0], tracks[:, :1], tracks[:, :2], tracks
    fits = [y4s.fit_vertices(group, **constraint) for group in groups for constraint in constraints]
    return {
        f"{i} {name}": fit[name].to_numpy() for i, fit in enumerate(fits) for name in ("status", "z", "chi2")
    }


@case
def cp_fit(_):
    return fitted(y4s.fit("cp", y4s.generate("jpsi-ks", 2000, seed=7)))


@case
def cp_fit_with_published_sets(_):
    events, sets = y4s.generate("jpsi-ks", 2000, seed=7), ("belle-29fb", "belle-2010-svd1")
    return {name: fitted(y4s.fit("cp", events, resolution=name)) for name in sets}


@case
def mixing_fit(_):
    return fitted(y4s.fit("mixing", y4s.generate("d-pi", 3000, seed=7)))


@case
def lifetime_fit_with_background(_):
    return fitted(
        y4s.fit("lifetime", y4s.generate("d0-pi", 2000, seed=7, settings={"background.mode": "d0-pi"}))
    )


@case
def hadron_fit(_):
    return fitted(y4s.fit_hadron(y4s.hadron_sample(2000, seed=1), fix="bkg_*"))


def results(folder):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", y4s.Y4SWarning)
        found = {name: function(folder) for name, function in CASES.items()}
    return {name: columns_of(each) if isinstance(each, ak.Array) else each for name, each in found.items()}


def kernels_never_run():
    for module in pkgutil.walk_packages(y4s.__path__, "y4s."):
        if module.name != "y4s.__main__":
            importlib.import_module(module.name)
    kernels = [each for each in gc.get_objects() if issubclass(type(each), Dispatcher)]
    kernels = [each for each in kernels if each.targetoptions.get("nogil")]  # not those that are `pasted`
    names = {f"{each.__module__}.{each.__name__}" for each in kernels if not each.signatures}
    return sorted(name for name in names if name.startswith("y4s."))


def checked_run(folder):
    """In a process with NUMBA_BOUNDSCHECK=1."""

    def overrun(values):
        values[len(values)] = 0

    with pytest.raises(IndexError):
        kernel(overrun)(np.zeros(2)[:1])
    before = kernels_never_run()
    (folder / "checked").write_bytes(pickle.dumps((before, results(folder), kernels_never_run())))


def test_every_kernel_keeps_within_its_arrays(tmp_path):
    search_path = os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": search_path}
    subprocess.run([sys.executable, __file__, tmp_path], env=environment, cwd=tmp_path, check=True)
    all_kernels, checked, never_run = pickle.loads((tmp_path / "checked").read_bytes())
    assert len(all_kernels) > 20
    assert never_run == [], "add a case that runs these"
    for name, expected in results(tmp_path).items():
        np.testing.assert_equal(checked[name], expected, err_msg=name)


if __name__ == "__main__":
    checked_run(Path(sys.argv[1]))
