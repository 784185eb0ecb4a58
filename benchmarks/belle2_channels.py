"""`y4s sensitivity` for four CP eigenstates in 362 /fb of belle2-run1, beside Belle II's results.

    python benchmarks/belle2_channels.py FOLDER [--continuum 10] [--threads N]

It trains each rare channel's continuum suppression, and makes one background for all four: CONTINUUM /fb of
continuum and ten times as much of B pairs. Each /fb takes six CPU minutes. The cuts are those that the decay
files give by themselves, so nothing is tuned. Each channel's page goes into FOLDER.
"""

import warnings
from dataclasses import replace

from long_runs import command_line, data_set
from measuring import HERE, heading, row

import y4s
from y4s.gen.mixture import cross_sections
from y4s.run.selections import open_selection
from y4s.tagging.suppression import Suppression

LUMINOSITY, DETECTOR, MORE_B_PAIRS = 362, "belle2-run1", 10
K_SHORT = 0.5 * 0.692  # K⁰ → K_S → π⁺π⁻
# The decay, its product of branching fractions, and Belle II's signal events, σ(S) and σ(A). The errors of
# the first two are from the abstracts of arXiv:2402.17260 and 2402.03713. All else is recalled, not checked.
CHANNELS = {
    "jpsi-ks": ("jpsi-ks", 8.9e-4 * K_SHORT * 0.1193, 6400, 0.035, 0.026),
    "etap-ks": (HERE / "belle2" / "etap-ks.dec", 6.6e-5 * K_SHORT * (0.167 + 0.295), 829, 0.10, 0.08),
    "phi-ks": (HERE / "belle2" / "phi-ks.dec", 7.3e-6 * K_SHORT * 0.491, 162, 0.26, 0.20),
    "ks-pi0": (HERE / "belle2" / "ks-pi0.dec", 1.0e-5 * K_SHORT, 415, 0.22, 0.15),
}


def with_suppression(name, decay, folder):
    opened, file = open_selection(decay), folder / f"{name}.npz"
    if name == "jpsi-ks":  # it has next to no continuum
        return opened
    if not file.exists():
        print(f"{name}: {y4s.train_suppression(opened, file, detector=DETECTOR)}", flush=True)
    return replace(opened, suppression=Suppression.load(file))


def beside(ours, error, theirs, tolerance, digits):
    text = f"{ours:,.{digits}f}" + (f" ± {error:.{digits}f}" if error else "")
    return f"{text} ({theirs:,})" + " MISS" * bool(tolerance and abs(ours / theirs - 1) > tolerance)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--continuum", type=float, default=10.0, help="the /fb of it to simulate")
    arguments = parser.parse_args()
    (folder := arguments.folder).mkdir(parents=True, exist_ok=True)
    selections = {name: with_suppression(name, decay, folder) for name, (decay, *_) in CHANNELS.items()}
    more = {"generic": MORE_B_PAIRS * cross_sections()["generic"]}
    data = data_set(selections, arguments.continuum, arguments, more, detector=DETECTOR)

    warnings.simplefilter("ignore", y4s.Y4SWarning)  # the table has what they say
    heading("Channel", "Efficiency", "Signal (Belle II)", "Background", "σ(S)", "At most", "σ(A)")
    for name, (decay, branching, n_signal, sigma_s, sigma_a) in CHANNELS.items():
        options = {"selection": selections[name], "background": data, "seed": arguments.seed, "force": True}
        found = y4s.sensitivity(decay, LUMINOSITY, branching, folder / name, detector=DETECTOR, **options)
        s, a = (found.forecast.errors[parameter] for parameter in "SA")
        row(
            name,
            f"{found.efficiency:.1%}",
            beside(found.n_signal, None, n_signal, 0.35, 0),
            f"{found.n_background:,.0f} ± {found.n_background_error:,.0f}",
            beside(s.value, s.uncertainty, sigma_s, 0.25, 3),
            f"{s.limit:.3f}",
            beside(a.value, a.uncertainty, sigma_a, None, 3),
        )


if __name__ == "__main__":
    main()
