"""Filling the compile cache ahead of time."""

import importlib.util
import tempfile
import warnings
from pathlib import Path

from y4s.analysis.fits import fit
from y4s.analysis.hadron import fit_hadron, hadron_sample
from y4s.core.errors import InputError, Y4SWarning
from y4s.core.jit.cache import cache_folder, can_be_written
from y4s.gen.files.opening import built_in_names
from y4s.progress import with_progress
from y4s.run.in_memory import generate
from y4s.run.job import decay_file
from y4s.run.to_disk import produce
from y4s.vertexing.arrays import fit_vertices

# These make y4s compile what every user's model needs.
_OWN_DECAY = "Decay D0\n1.0 K- pi+ pi0 FLAT;\nEnddecay\nCDecay anti-D0\nEnd\n"
_OWN_MODEL = "import y4s\n@y4s.decay_model\ndef flat(p, args):\n    return 1.0\n"


@with_progress("Compiling")
def warmup(*decays: str | Path) -> Path:
    """Compile the chain, the fits and the tables of these decays (by default, all built-in ones).

    Returns the cache's folder.
    """
    folder = cache_folder("gen")
    if folder is None or not can_be_written("gen"):
        raise InputError("The cache cannot be written. Set Y4S_CACHE to a folder that can.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Y4SWarning)
        for decay in decays or built_in_names():
            generate(decay, 1, seed=1)
        events = generate("jpsi-ks", 2000, seed=1, keep="mc,tracks,hits")
        generate("generic", 20, seed=1, reconstruct="jpsi-ks")
        generate("jpsi-ks", 1, seed=1, daughters=True)
        generate("jpsi-ks", 1, seed=1, settings={"tagging.tagger": "trees"})
        with decay_file(_OWN_DECAY) as path:
            (models := path.with_name("flat.py")).write_text(_OWN_MODEL, encoding="utf-8")
            generate(path, 1, seed=1, stage="gen", models=models)
        fit_vertices(events.tracks[:1])
        fit("cp", events)
        fit_hadron(hadron_sample(2000, seed=1), fix="bkg_*")
        others = {"tagging.tagger": "table", "background.mode": "d-pi"}
        fit("lifetime", generate("d-pi", 2000, seed=1, settings=others), resolution="belle-svd1-d-pi")
        if importlib.util.find_spec("pyhepmc"):
            with tempfile.TemporaryDirectory() as scratch:
                produce("jpsi-ks", 1, hepmc := Path(scratch, "a.hepmc"), seed=1, stage="gen")
                generate(hepmc, 1, seed=1)
        if importlib.util.find_spec("pythia8mc"):
            generate("ccbar-kpi", 1, seed=1)
    return folder.parent
