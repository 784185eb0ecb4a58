"""The paper's section 4.3: R_np, the pull of charm and K_S daughters on the tag vertex."""

from collections.abc import Sequence

import numpy as np

from y4s.core.columns import take
from y4s.core.constants import MICRON
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.dual import Values
from y4s.fitting.engine.events import Group
from y4s.fitting.resolution.components import Mixture
from y4s.fitting.resolution.parameters import non_primary_names
from y4s.validation.calibration import KINDS, SPECIES_NAMES, Calibration
from y4s.validation.estimates import equal_shares, mean, profile, within
from y4s.validation.findings import Band, Panel, Plot, Quantity, Section
from y4s.validation.panels import SIGMA, fit_residuals, fit_vertex, histogram_panel, trend_panel
from y4s.validation.samples import Mode, of_kind
from y4s.validation.sections.vertices import DZ_REACH
from y4s.validation.shapes import histogram

_SHIFT = "$z_{tag} - z_{tag}^{noNP}$"
_SHARP = 1e-6  # ps; a width that stands in for none
_FEWEST_PAIRS = 100


def non_primary_section(modes: Sequence[Mode], calibrations: Sequence[Calibration], edges: Floats) -> Section:
    """The first mode is the one studied; of the others, only the tag vertex's shape."""
    (nominal, special), calibration = modes[0], calibrations[0]
    section = Section(
        "Non-primary tracks",
        "Charm flies before it decays, and drags the tag vertex forward. R_np is fitted to the nominal "
        "samples with R_asc fixed. Figs. 10, 11 and 13 compare each event with itself, simulated without "
        "secondary lifetimes.",
    )
    shifts = [mean(within(sample.selected["tag_dz"], DZ_REACH)) for sample in (nominal, special)]
    label = "Secondaries shift the tag vertex forward: shift over its error"
    shift = shifts[0].minus(shifts[1]).significance
    section.quantities.append(
        Quantity("tag_shift", label, shift, Band(low=3.0), uses="the events within ±1 mm")
    )
    for stem, symbol in (("f_delta", "f_δ"), ("f_p", "f_p")) if calibration.setup.form == "xi" else ():
        name = f"{stem}_{nominal.species}_multi"
        label = f"R_np {symbol}, {SPECIES_NAMES[nominal.species]} multi-track"
        section.quantities.append(Quantity(name, label, calibration.estimate(name)))

    panels: dict[str, list[Panel]] = {kind: [] for kind in KINDS}
    for kind in KINDS:
        for number, ((sample, _), own) in enumerate(zip(modes, calibrations, strict=True), 1):
            names = non_primary_names(own.setup.form, sample.species, kind)
            fit = fit_vertex(own, sample, edges, "tag", kind, names, non_primary=True)
            label = f"{kind}-track tag vertex of {sample.name}"
            section.quantities += fit.quantities(f"non_primary_{kind}_mode{number}", label)
            panels[kind].append(fit.panel(sample.name))
    section.plots += [
        Plot(
            "fig12-tag-multi-track",
            "Fig. 12. Multi-track tag vertices",
            "R_asc ⊗ R_np, Eqs. (13)–(15).",
            panels["multi"],
        ),
        Plot(
            "fig14-tag-single-track",
            "Fig. 14. Single-track tag vertices",
            "R_asc ⊗ R_np, Eq. (18).",
            panels["single"],
        ),
    ]
    pairs = _paired(modes[0])
    if np.count_nonzero(pairs["shift"] > 0) >= _FEWEST_PAIRS:
        section.plots += _shift_plots(pairs, calibration, edges)
    else:
        section.text += " They are left out: the two samples have no events in common that differ."
    section.plots.sort(key=lambda plot: plot.name)
    return section


def _paired(mode: Mode) -> Columns:
    """The nominal events that both samples select, with the move of their tag vertex."""
    nominal, special = mode.nominal.shown, mode.special.selected
    _, here, there = np.intersect1d(nominal["identity"], special["identity"], True, return_indices=True)
    return take(nominal, here) | {"shift": nominal["tag_dz"][here] - special["tag_dz"][there]}


def _shift_plots(pairs: Columns, calibration: Calibration, edges: Floats) -> list[Plot]:
    setup = calibration.setup
    forward = take(pairs, (pairs["shift"] > 0) & (pairs["shift"] < DZ_REACH))

    def trend(kind: str, column: str, x_label: str, unit: float) -> Panel:
        events = of_kind(forward, kind, "tag")
        x = events[column] / unit
        shifts = profile(x, events["shift"] / MICRON, equal_shares(x, 10))
        return trend_panel(f"{kind.capitalize()}-track", x_label, f"Mean {_SHIFT} (µm)", shifts)

    error = "tag_z_err", f"{SIGMA['tag']} (µm)", MICRON
    caption = "Events whose vertex moved forward, by less than 1 mm, in ten bins of equal size."
    return [
        Plot(
            "fig10-shift",
            "Fig. 10. The shift from non-primary tracks",
            "Multi-track tag vertices, with Eq. (13) fitted directly. Its δ term is in the central bin.",
            [_shift_panel(of_kind(pairs, "multi", "tag"), calibration, edges)],
        ),
        Plot(
            "fig11-shift-multi-track",
            f"Fig. 11. The shift grows with σ and {setup.quality}",
            caption,
            [trend("multi", *error), trend("multi", f"tag_{setup.form}", setup.quality, 1.0)],
        ),
        Plot(
            "fig13-shift-single-track",
            "Fig. 13. The shift of single-track vertices",
            caption,
            [trend("single", *error)],
        ),
    ]


def _shift_panel(events: Columns, calibration: Calibration, edges: Floats) -> Panel:
    edges = 0.5 * (edges[1:] + edges[:-1])  # so that one bin is centred on zero
    species = "bplus" if events["sig_charge"].any() else "b0"

    def mixture(p: Values, group: Group) -> Mixture:
        return [
            (weight, part._replace(sigma=_SHARP)) for weight, part in calibration.components.tag(p, group)
        ]

    names = non_primary_names(calibration.setup.form, species, "multi")
    fit, _ = fit_residuals(
        calibration, events, edges, histogram(events["shift"], edges), ["tag"], mixture, names
    )
    return histogram_panel("Multi-track", _SHIFT, "µm", Binned_fit=fit)
