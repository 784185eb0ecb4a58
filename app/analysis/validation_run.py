"""The resolution study, and the calibration that it rests on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from y4s.analysis.own_resolution import away_from_samples, calibration_events, selected_rows
from y4s.analysis.report_folder import check_folder, write_report
from y4s.analysis.validation_samples import Stored, Supplier, jobs_of, setup_of
from y4s.core.columns import joined
from y4s.core.errors import InputError
from y4s.core.output_files import inputs_so_far, keeping_inputs
from y4s.core.threads import checked_threads, one_blas_thread
from y4s.core.version import VERSION
from y4s.fitting.resolution.parameters import SMOOTH_FORMS, ParameterSet
from y4s.fitting.resolution.smooth_calibration import calibrate_smooth
from y4s.progress import step, with_progress
from y4s.run.job import Job, make_job, whole_number
from y4s.samples.reading import read
from y4s.settings import DEFAULT_DETECTOR
from y4s.validation import calibration
from y4s.validation.blurred import for_time_fits
from y4s.validation.report import BELLE, Report
from y4s.validation.samples import Mode
from y4s.validation.study import run_study

DEFAULT_EVENTS = 200_000
FEWEST_EVENTS, MOST_EVENTS = 2_000, 20_000_000  # the samples are held in memory
DEFAULT_SEED = 2003
_CLOSURE_FACTOR, _CLOSURE_EVENTS = 5, 1_000_000

Paths = str | Path | Sequence[str | Path]


def _listed(paths: Paths) -> Sequence[str | Path]:
    return [paths] if isinstance(paths, str | Path) else paths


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
        progress: Callable[[str], None] = step,
    ) -> None:
        self.n_events = whole_number("The number of events", n_events, FEWEST_EVENTS, MOST_EVENTS)
        if form not in ("xi", "h", None):
            raise InputError(
                f"form must be 'xi' or 'h', not '{form}'. A calibration alone may be 'full' or 'reduced'."
            )
        self.nominal, self.special = ([*map(Stored.open, _listed(paths))] for paths in (samples, special))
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


@with_progress("Validating")
@one_blas_thread()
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
    """Repeat Belle's resolution study, and write the report into the folder `output`, if given.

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
    seven_modes = None if inputs.nominal else supplier.seven_modes(inputs.job, modes)
    closure = [mode.nominal for mode in modes] if closure_events is None else []
    closure += [supplier.generate(each, "closure") for each in jobs_of(job, "closure") if closure_events]

    supplier.progress("Fitting")
    report = run_study(
        modes,
        replace(supplier.setup, judged_as=BELLE) if as_belle else supplier.setup,
        closure,
        seven_modes=seven_modes,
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


@with_progress("Calibrating")
@one_blas_thread()
@keeping_inputs()
def calibrate(samples: Paths = (), *, decay: str | Path | None = None, **options: Any) -> ParameterSet:
    """Only fit the resolution parameters, with the options of `validate`. Keep them with `.save(path)`.

    `form` may also be "full" or "reduced", for our own model. That is fitted to the samples, or else to
    `decay`: by default jpsi-ks for the full form, and the study's three decays for the reduced one.
    """
    if options.get("form") in SMOOTH_FORMS:
        found = _calibrate_ours(_listed(samples), decay, **options)
    elif decay is not None or "models" in options:
        raise InputError("The paper's forms are fitted to its three decays. A decay goes with our own model.")
    else:
        found = _calibrate_papers(_Inputs(samples, **options))
    found.made_from.extend(inputs_so_far())
    return found


def _calibrate_ours(
    paths: Sequence[str | Path],
    decay: str | Path | None,
    form: str,
    special: Paths = (),
    n_events: float = DEFAULT_EVENTS,
    seed: int | None = None,
    threads: int | None = None,
    progress: Callable[[str], None] = step,
    **apparatus: Any,
) -> ParameterSet:
    if special or (paths and (decay or any(apparatus.values()))):
        raise InputError(
            "Our own model is fitted to nominal samples alone, or else to a decay and a detector."
        )
    threads = checked_threads(threads)
    if paths:
        files = [Stored.open(path, from_hepmc=True) for path in paths]
        settings, about = files[0].settings, files[0].description
        if others := [file.path for file in files if file.settings.detector_id != settings.detector_id]:
            raise InputError(f"{others[0]} and {files[0].path} come from different detectors or cuts.")
        events, detector, changed = selected_rows(map(read, paths), form), about["detector"], about["changed"]
        decays, origin = [file.description["decay"] for file in files], [file.path.name for file in files]
    else:
        size = whole_number("The number of events", n_events, FEWEST_EVENTS, MOST_EVENTS)
        apparatus["detector"] = apparatus.get("detector") or DEFAULT_DETECTOR
        job = make_job(decay or "jpsi-ks", size, seed=DEFAULT_SEED if seed is None else seed, **apparatus)
        jobs = [job] if decay or form == "full" else jobs_of(job, "study")
        decays, settings, detector, changed = [j.decay for j in jobs], job.settings, job.detector, job.changed
        progress(f"Generating {size:,} events of {', '.join(decays)}")
        events = joined([calibration_events(away_from_samples(each), form, threads) for each in jobs])
        origin = [f"{size:,} generated with seed {job.seed}"]
    progress("Fitting")
    setup = setup_of(settings, detector, changed)
    return calibrate_smooth(
        form,
        events,
        setup.kinematics,
        threads,
        source=f"y4s {VERSION}, calibrated on {len(events['dt']):,} selected events ({', '.join(origin)})",
        detector=setup.detector,
        detector_id=setup.detector_id,
        decay=", ".join(dict.fromkeys(Path(name).name for name in decays)),
    )


def _calibrate_papers(inputs: _Inputs) -> ParameterSet:
    supplier, modes = inputs.supplier, inputs.modes(with_tracks=False)
    supplier.progress("Fitting")
    fitted = for_time_fits(calibration.calibrate(modes, supplier.setup, supplier.threads), modes)
    if faults := [*supplier.mistakes, *fitted.failures]:
        raise InputError(f"The calibration is invalid. {faults[0]}")
    return fitted.parameter_set(inputs.source)
