"""Draw the figures of delta-t.md and the CP fit of the README: python docs/figures/draw.py"""

import io
import runpy
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import y4s

FOLDER = Path(__file__).parent
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#666666"
save_small = runpy.run_path(str(FOLDER.parent / "tutorials" / "refresh.py"))["save_small"]


def save(figure, name):
    figure.savefig(picture := io.BytesIO(), format="png")
    save_small(picture, FOLDER / name)


def new(width, height):
    return Figure(figsize=(width, height), layout="constrained")


def sketch():
    figure = new(8.5, 3.4)
    axes = figure.subplots()

    def arrow(start, end, colour, style="-|>", line="-"):
        ends = {"arrowstyle": style, "color": colour, "ls": line, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", end, start, arrowprops=ends)

    def label(x, y, text, colour="k", align="center"):
        axes.text(x, y, text, color=colour, ha=align, va="center")

    origin, tag, charm, fitted, signal = (0, 0), (2.6, -0.35), (4.2, -0.6), (3.2, -0.42), (7, 0.6)
    for start, end in (origin, tag), (origin, signal), (tag, charm):
        arrow(start, end, GREY, "-", "--")
    for end in (8.3, 1.8), (8.7, -0.1):
        arrow(signal, end, BLUE)
    for start, end in (tag, (2.9, -1.9)), (tag, (3.3, 1.3)), (charm, (5.2, -1.8)), (charm, (5.9, -0.9)):
        arrow(start, end, ORANGE)
    axes.scatter(*zip(origin, tag, charm, signal, strict=True), c=["k", ORANGE, GREY, BLUE], zorder=3)
    axes.plot(*fitted, "kx", ms=9, mew=2)
    label(-0.15, 0, "Υ(4S)", align="right")
    label(2.4, -0.75, "tag B decays", ORANGE, "right")
    label(4.35, -0.35, "its charm daughter decays", GREY, "left")
    label(3.7, -1.1, "fitted\ntag vertex")
    label(6.8, 0.95, "signal B decays", BLUE, "right")
    label(8.45, 1.8, "μ⁺", BLUE, "left")
    label(8.8, -0.1, "μ⁻", BLUE, "left")
    for x, y in tag, signal:
        axes.plot([x, x], [y, -2.3], ":", color=GREY, lw=0.8)
    arrow((tag[0], -2.25), (signal[0], -2.25), "k", "<->")
    label(4.8, -2.55, "Δz ≈ βγc Δt, about 200 µm at Belle")
    arrow((-0.6, 1.5), (1.0, 1.5), "k")
    label(0.2, 1.8, "boost, along z")
    axes.set(xlim=(-1, 9.3), ylim=(-2.8, 2.1))
    axes.axis("off")
    return figure


def vertices(events, prompt):
    figure = new(9, 3.3)
    left, right = figure.subplots(1, 2, sharey=True)
    style = {"bins": 80, "range": (-800, 800), "histtype": "step", "log": True, "lw": 1.3}
    left.hist(1e4 * (events.sig.z - events.sig.z_true), color=BLUE, **style)
    right.hist(1e4 * (events.tag.z - events.tag.z_true), color=ORANGE, label="as it is", **style)
    right.hist(1e4 * (prompt.tag.z - prompt.tag.z_true), color=GREY, label="if charm\ndid not fly", **style)
    left.set(title="Signal vertex", xlabel="Fitted − true z (µm)", ylabel="Events", ylim=(5, None))
    right.set(title="Tag vertex", xlabel="Fitted − true z (µm)")
    right.legend(frameon=False, loc="upper left")
    return figure


def quality(events):
    figure = new(9, 3.3)
    left, right = figure.subplots(1, 2)
    vertex = events.sig[events.sig.n_tracks > 1]
    xi, pull = vertex.xi.to_numpy(), ((vertex.z - vertex.z_true) / vertex.z_err).to_numpy()
    left.hist(xi, np.geomspace(1e-3, 100, 51), histtype="step", color=BLUE, lw=1.3)
    left.set(xscale="log", xlabel="ξ of the signal vertex", ylabel="Events")
    for rows, label, colour in (xi < 2, "ξ < 2", BLUE), (xi > 20, "ξ > 20", ORANGE):
        right.hist(
            pull[rows], 50, range=(-10, 10), density=True, histtype="step", label=label, color=colour, lw=1.3
        )
    right.set(xlabel="(Fitted − true z) / fitted error", ylabel="Density")
    right.legend(frameon=False)
    return figure


def smearing(events):
    figure = new(9, 3.3)
    panels = figure.subplots(1, 2, sharey=True)
    views = (
        (events.dt_true, np.sign(events.tag.pdg), "True Δt, true flavour"),
        (events.dt, events.q, "Measured Δt, tagged flavour"),
    )
    for axes, (dt, q, title) in zip(panels, views, strict=True):
        for sign, label, colour in (1, "$B^0$ tag", BLUE), (-1, r"$\bar{B}^0$ tag", ORANGE):
            axes.hist(dt[q == sign], 64, range=(-8, 8), histtype="step", label=label, color=colour, lw=1.3)
        axes.set(title=title, xlabel="Δt (ps)")
    panels[0].set(ylabel="Events")
    panels[0].legend(frameon=False)
    return figure


def selected(**settings):
    events = y4s.generate("jpsi-ks", 100_000, seed=1, settings=settings)
    return events[events.selected]


if __name__ == "__main__":
    warnings.simplefilter("ignore", y4s.Y4SWarning)  # that the sample without flights gets no trained tagger
    usual = selected()
    save(sketch(), "delta-t-sketch.png")
    save(vertices(usual, selected(**{"gen.secondary_lifetimes": False})), "delta-t-vertices.png")
    save(quality(usual), "delta-t-quality.png")
    save(smearing(usual), "delta-t-smearing.png")
    print(result := y4s.fit("cp", usual))
    save(result.plot(), "cp-asymmetry.png")
