# The public names. `__init__.py` reads this file, and imports each on first use.
from . import names as names, settings as settings, tables as tables
from .analysis.beauty_training import evaluate_taggers as evaluate_taggers, train_tagger as train_tagger
from .analysis.charm_training import (
    evaluate_charm_tagger as evaluate_charm_tagger,
    train_charm_tagger as train_charm_tagger,
)
from .analysis.ckm_fit import ckm as ckm
from .analysis.fits import fit as fit, likelihood as likelihood, sweights as sweights
from .analysis.hadron import (
    fit_hadron as fit_hadron,
    hadron_likelihood as hadron_likelihood,
    hadron_sample as hadron_sample,
    hadron_toys as hadron_toys,
)
from .analysis.sensitivity import sensitivity as sensitivity
from .analysis.suppression_training import train_suppression as train_suppression
from .analysis.tag_calibration import calibrate_tags as calibrate_tags, fit_binned as fit_binned
from .analysis.toy_studies import toys as toys
from .analysis.validation_run import calibrate as calibrate, validate as validate
from .candidates.labels import Source as Source
from .core.errors import (
    GenerationError as GenerationError,
    InputError as InputError,
    Y4SWarning as Y4SWarning,
)
from .display.event import EventDisplay as EventDisplay, event_display as event_display
from .fitting.bfactory.amplitudes.amplitude_fit import AmplitudeFit as AmplitudeFit
from .fitting.bfactory.decay_fit import TaggedFit as TaggedFit
from .fitting.bfactory.general_rate import Coefficients as Coefficients
from .fitting.ckm.result import Triangle as Triangle
from .fitting.engine.parameters import Parameter as Parameter
from .fitting.engine.result import FitResult as FitResult
from .fitting.engine.toy_ensemble import ToyStudy as ToyStudy
from .fitting.registry import register_fit as register_fit
from .fitting.resolution.function import Resolution as Resolution
from .fitting.resolution.parameters import ParameterSet as ParameterSet, load_set as load_set
from .fitting.sensitivity.result import Sensitivity as Sensitivity
from .gen.decays.models.own.definition import decay_model as decay_model
from .gen.report import DecayReport as DecayReport
from .precompile import warmup as warmup
from .run.decay_check import check as check
from .run.experiment import Experiment as Experiment, experiment as experiment
from .run.in_memory import generate as generate, iterate as iterate
from .run.selections import selection_text as selection_text
from .run.shards import Production as Production
from .run.to_disk import produce as produce
from .samples.description import describe as describe
from .samples.frames import to_pandas as to_pandas
from .samples.reading import SampleInfo as SampleInfo, info as info, read as read
from .samples.writing import write as write
from .tagging.calibration import Calibration as Calibration
from .validation.report import Report as Report
from .vertexing.arrays import fit_vertices as fit_vertices
from .vertexing.status import FitStatus as FitStatus, Role as Role, Status as Status

__version__: str
