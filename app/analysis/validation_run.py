"""The resolution study, and the calibration that it rests on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from y4s.analysis.report_folder import check_folder, write_report
from y4s.analysis.validation_samples import Stored, Supplier, jobs_of, setup_of
from y4s.core.errors import InputError
from y4s.core.output_files import inputs_so_far, keeping_inputs
from y4s.core.threads import checked_threads
from y4s.core.version import VERSION
from y4s.fitting.resolution.parameters import ParameterSet
from y4s.run.job import Job, make_job, whole_number
from y4s.settings import DEFAULT_DETECTOR
from y4s.validation import calibration
from y4s.validation.report import BELLE, Report
from y4s.validation.samples import Mode
from y4s.validation.study import run_study

DEFAULT_EVENTS = 200_000
FEWEST_EVENTS, MOST_EVENTS = 2_000, 20_000_000  # the samples are held in memory
DEFAULT_SEED = 2003
_CLOSURE_FACTOR, _CLOSURE_EVENTS = 5, 1_000_000

Paths = str | Path | Sequence[str | Path]


class _Inputs:
    """The options that `validate` and `calibrate` share, checked before any work is done."""

    def __init__(
        self,
        samples: Paths,
        special: Paths = (),
        n_events: float = DEFAULT_EVENTS,
        seed: int | None = None,
        detector: str | Path | None = None,
        config: str | Path | None = None,
        settings: Mapping[str, Any] | None = None,
        form: Literal["xi", "h"] | None = None,
        threads: int | None = None,
        progress: Callable[[str], None] = lambda step: None,
    ) -> None:
        self.n_events = whole_number("The number of events", n_events, FEWEST_EVENTS, MOST_EVENTS)
        if form not in ("xi", "h", None):
            raise InputError(f"form must be 'xi' or 'h', not '{form}'.")
        self.nominal, self.special = (
            [Stored.open(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
            for paths in (samples, special)
        )
        self.nominal.sort(key=lambda file: file.description["decay"] != "jpsi-ks")
        if self.special and not self.nominal:
            raise InputError("A sample without secondaries needs its nominal sample beside it.")
        if self.nominal and (detector or config or settings):
            raise InputError("Existing samples carry their own detector and settings; give no others.")
        seed = DEFAULT_SEED if seed is None else seed
        options: dict[str, Any] = {"config": config, "settings": settings}
        job = make_job("jpsi-ks", self.n_events, seed=seed, detector=detector or DEFAULT_DETECTOR, **options)
        if self.nominal:
            about = self.nominal[0].description
            job = replace(
                job, detector=about["detector"], changed=about["changed"], settings=self.nominal[0].settings
            )
        self.job: Job = job
        setup = setup_of(job.settings, job.detector, job.changed, form)
        if self.nominal:
            setup = replace(setup, detector_id=about["detector_id"])
        self.supplier = Supplier(setup, checked_threads(threads), progress)

    def modes(self, with_tracks: bool) -> list[Mode]:
        if self.nominal:
            return self.supplier.read_modes(self.nominal, self.special, self.n_events)
        return self.supplier.generate_modes(self.job, with_tracks)

    @property
    def source(self) -> str:
        """For the parameter file."""
        files = ", ".join(file.path.name for file in self.nominal)
        made = f"{self.n_events:,} events each of J/ψ K_S, J/ψ K- and Dπ, with seed {self.job.seed}"
        return f"y4s {VERSION}, calibrated on {files or made}"


@keeping_inputs()
def validate(
    output: str | Path | None = None,
    samples: Paths = (),
    *,
    closure_events: float | None = None,
    figures: bool = True,
    as_belle: bool = False,
    force: bool = False,
    **options: Any,
) -> Report:
    """Repeat the Belle paper's resolution study, and write the report into the folder `output`, if given.

    samples         nominal samples, as files or folders of shards; by default they are generated
    special         their twins with gen.secondary_lifetimes = false; by default they are generated
    n_events        in each generated sample
    closure_events  in each sample for the closure fits; 0 leaves the fits out. By default 5 × n_events, up
                    to 10⁶, or the given samples themselves
    seed, detector, config, settings, threads   as for `generate`, but the default seed is fixed
    form            "xi" for the paper's model, "h" for Belle's of 2010 (the default with a B tube)
    figures         false skips the drawing
    as_belle        let Belle's published bands judge any detector and decay
    force           replace an earlier report in `output`
    progress        called with the name of each step

    A failed check raises nothing: see `passed` and `failed` of the result.
    """
    if output is not None:
        check_folder(Path(output), force)
    inputs = _Inputs(samples, **options)
    job, supplier = inputs.job, inputs.supplier
    if closure_events is None and not inputs.nominal:
        closure_events = min(_CLOSURE_FACTOR * inputs.n_events, max(_CLOSURE_EVENTS, inputs.n_events))
    if closure_events:
        size = whole_number("The number of closure events", closure_events, FEWEST_EVENTS, MOST_EVENTS)
        job = replace(job, events=range(size))
    modes = inputs.modes(with_tracks=True)
    closure = [mode.nominal for mode in modes] if closure_events is None else []
    closure += [supplier.generate(each, "closure") for each in jobs_of(job, "closure") if closure_events]

    supplier.progress("Fitting")
    report = run_study(
        modes,
        replace(supplier.setup, judged_as=BELLE) if as_belle else supplier.setup,
        closure,
        is_jpsi_ks=as_belle or not inputs.nominal or inputs.nominal[0].description["decay"] == "jpsi-ks",
        source=inputs.source,
        mistakes=supplier.mistakes,
        threads=supplier.threads,
    )
    report.notes += supplier.notes
    report.inputs = {
        "version": VERSION,
        "seed": job.seed,
        "detector_id": supplier.setup.detector_id,
        "changed": job.changed,
        "settings": job.settings.model_dump(mode="json"),
        "samples": supplier.record,
    }
    if output is not None:
        write_report(report, Path(output), force, figures, supplier.progress)
    return report


@keeping_inputs()
def calibrate(samples: Paths = (), **options: Any) -> ParameterSet:
    """Only fit the resolution parameters, with the options of `validate`. Keep them with `.save(path)`."""
    inputs = _Inputs(samples, **options)
    supplier, modes = inputs.supplier, inputs.modes(with_tracks=False)
    supplier.progress("Fitting")
    fitted = calibration.calibrate(modes, supplier.setup, supplier.threads)
    if faults := [*supplier.mistakes, *fitted.failures]:
        raise InputError(f"The calibration is invalid. {faults[0]}")
    found = fitted.parameter_set(inputs.source)
    found.made_from.extend(inputs_so_far())
    return found
