import pytest

from y4s.analysis.validation_samples import Supplier, setup_of
from y4s.run.job import make_job
from y4s.validation.samples import Mode

JOB = make_job("jpsi-ks", 100_000, seed=11)


@pytest.fixture(scope="package")
def setup():
    return setup_of(JOB.settings, JOB.detector, JOB.changed, "xi")


@pytest.fixture(scope="package")
def mode(setup):
    """Just over the 50,000 selected J/ψ K_S events that the bands are set for."""
    supplier = Supplier(setup, threads=1, progress=lambda step: None)
    return Mode(supplier.generate(JOB, "nominal"), supplier.generate_special(JOB, with_tracks=True))
