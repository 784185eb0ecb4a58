"""Selections in plain awkward arrays, written apart from the compiled one, find the same candidates."""

import awkward as ak
import numpy as np
import pytest
import vector

import y4s
from y4s.core.candidates import PHOTON, TRACK
from y4s.core.maths.helix import HELIX_NAMES
from y4s.run.chain import Chain
from y4s.run.job import make_job
from y4s.run.stages.block import run_block
from y4s.run.stages.selection import Choosing

pytestmark = pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")
ALPHA, E, MU, PI, K = 1 / (0.00299792458 * 1.5), 0.00051099895, 0.1056583755, 0.13957039, 0.493677

JPSI_KS = """
signal = "B0"
B0.decays = ["J/psi K_S0"]
"J/psi".decays = [{daughters = "e+ e-", mass = [2.5, 3.2]}, {daughters = "mu+ mu-", mass = [2.9, 3.2]}]
"e+" = {min_pid = 0.01, max_dz = 4.0}
"mu+" = {min_pid = 0.2, pid_against = ["pi"], max_dr = 1.0}
K_S0 = {decays = ["pi+ pi-"], mass = [0.47, 0.53], max_chi2 = 30, min_flight = 0.02}
window = {mbc = [5.1, 5.3], delta_e = [-0.5, 0.5]}
"""
DSTAR_PI = """
signal = "B0"
B0.decays = ["D*- pi+"]
"D*+" = {decays = ["D0 pi+"], mass_difference = [0.14, 0.155]}
D0 = {decays = ["K- pi+", "K- pi+ pi0", "K- pi+ pi+ pi-"], mass = [1.8, 1.92], min_p_cms = 1.5}
pi0 = {decays = ["gamma gamma"], mass = [0.11, 0.15], mass_constraint = false, min_p = 0.2}
gamma.min_p = 0.05
"K+" = {min_pid = 0.2, pid_against = ["pi"]}
"""


class Event:
    """What was measured. A particle is its four-momentum, and a bit for each track and photon in it."""

    def __init__(self, decay, text, folder, n_events):
        (folder / "my.toml").write_text(text)
        chain = Chain(make_job(decay, 1, seed=3, reconstruct=folder / "my.toml"))
        before = [type(stage) for stage in chain.stages].index(Choosing)
        self.block = run_block(chain.generator, chain.stages[:before], 3, range(n_events))
        e, px, py, pz = chain.job.settings.beams.momentum
        self.beams = vector.obj(E=e, px=px, py=py, pz=pz)
        rows, offsets = self.block.measured.tracks
        fields = {name: rows["helix"][:, i] for i, name in enumerate(HELIX_NAMES)}
        fields |= {f"cov{i}{j}": rows["cov"][:, i, j] for i in range(5) for j in range(i + 1)}
        fields |= {name: rows["pid"][:, i] for i, name in enumerate(["e", "mu", "pi", "k"])}
        self.tracks = self._jagged(fields | {"charge": rows["charge"]}, offsets)
        rows, offsets = self.block.measured.photons
        photons = self._jagged({name: rows[name] for name in ("e", "px", "py", "pz")}, offsets)
        p4 = vector.zip({"E": photons.e, "px": photons.px, "py": photons.py, "pz": photons.pz})
        self.photons = ak.zip({"p4": p4, "tracks": 0 * photons.bit, "photons": photons.bit})

    @staticmethod
    def _jagged(fields, offsets):
        flat = ak.zip({name: np.ascontiguousarray(values[: offsets[-1]]) for name, values in fields.items()})
        lists = ak.unflatten(flat, np.diff(offsets))
        assert ak.max(ak.num(lists)) < 63
        return ak.with_field(lists, 2 ** ak.local_index(lists), "bit")

    def charged(self, mass, wanted):
        tracks = self.tracks[wanted]
        return ak.zip(
            {"p4": momentum(tracks, tracks.phi0, mass), "tracks": tracks.bit, "photons": 0 * tracks.bit}
        )

    def in_window(self, b, least_mbc, reach):
        cms, beam = b.p4.boostCM_of(self.beams), self.beams.mass / 2
        return b[(beam**2 - cms.p**2 > least_mbc**2) & (abs(cms.E - beam) < reach)]

    def assert_found(self, *expected):
        """Each candidate is known by its event, its tracks and its photons."""
        theirs = [
            (event, b["tracks"], b["photons"])
            for each in expected
            for event, own in enumerate(each[["tracks", "photons"]].tolist())
            for b in own
        ]
        candidates = self.block.vertexed.candidates
        bits = [
            [int((2 ** np.flatnonzero(own)).sum()) for own in np.split(owned.rows, owned.offsets[1:-1])]
            for owned in (candidates.owns_track, candidates.owns_photon)
        ]
        assert sorted(zip(candidates.event.tolist(), *bits, strict=True)) == sorted(theirs)
        assert {TRACK, PHOTON} >= set(candidates.nodes.rows["kind"][candidates.nodes.rows["measured"] >= 0])
        return len(theirs)


def momentum(helices, phi, mass):
    pt = 1 / (ALPHA * abs(helices.omega))
    px, py, pz = pt * np.cos(phi), pt * np.sin(phi), pt * helices.tan_lambda
    return vector.zip({"E": np.sqrt(pt**2 + pz**2 + mass**2), "px": px, "py": py, "pz": pz})


def summed(a, b):
    both = ak.zip({"p4": a.p4 + b.p4, "tracks": a.tracks | b.tracks, "photons": a.photons | b.photons})
    return ak.with_field(both, a.p4.mass, "first_mass")[
        (a.tracks & b.tracks == 0) & (a.photons & b.photons == 0)
    ]


def combined(first, *others):
    for other in others:
        first = summed(*ak.unzip(ak.cartesian([first, other])))
    return first


def pairs(particles):
    return summed(*ak.unzip(ak.combinations(particles, 2)))


def within(particles, low, high):
    return particles[(particles.p4.mass > low) & (particles.p4.mass < high)]


def with_radiation(electrons, photons):
    electron, photon = ak.unzip(ak.cartesian([electrons, photons], nested=True))
    near = photon[electron.p4.deltaangle(photon.p4) < 0.05]
    sums = vector.zip({name: ak.sum(getattr(near.p4, name), axis=-1) for name in ("E", "px", "py", "pz")})
    return ak.zip(
        {"p4": electrons.p4 + sums, "tracks": electrons.tracks, "photons": ak.sum(near.photons, axis=-1)}
    )


def kshorts(tracks):
    plus, minus = ak.unzip(ak.cartesian([tracks[tracks.charge > 0], tracks[tracks.charge < 0]]))
    fits = y4s.fit_vertices(ak.concatenate([ak.flatten(each)[:, None] for each in (plus, minus)], axis=1))
    fits = ak.unflatten(fits, ak.num(plus))
    plus, minus, fits = (each[fits.status == 0] for each in (plus, minus, fits))
    first, second = (momentum(fits.tracks[:, :, i], fits.tracks.phi[:, :, i], PI) for i in range(2))
    p4 = first + second
    found = ak.zip({"p4": p4, "tracks": plus.bit | minus.bit, "photons": 0 * plus.bit})
    return within(found[(fits.chi2 < 30) & ((fits.x * p4.px + fits.y * p4.py) / p4.pt > 0.02)], 0.47, 0.53)


def test_jpsi_ks(tmp_path):
    event = Event("jpsi-ks", JPSI_KS, tmp_path, 1000)
    t, found = event.tracks, []
    is_e, is_mu = (t.e > 0.01) & (abs(t.z0) < 4), (t.mu > 0.2 * (t.mu + t.pi)) & (abs(t.d0) < 1)
    electrons = [with_radiation(event.charged(E, is_e & (t.charge == q)), event.photons) for q in (1, -1)]
    muons = [event.charged(MU, is_mu & (t.charge == q)) for q in (1, -1)]
    neutral_kaons = kshorts(t)
    for psi in within(combined(*electrons), 2.5, 3.2), within(combined(*muons), 2.9, 3.2):
        found.append(event.in_window(combined(psi, neutral_kaons), 5.1 - 0.02, 0.5 + 0.1))
    assert event.assert_found(*found) > 400
    assert ak.any(found[0].photons > 0)


def test_dstar_pi(tmp_path):
    event = Event("dstar-pi", DSTAR_PI, tmp_path, 600)
    t, found = event.tracks, []
    pi0 = within(pairs(event.photons[event.photons.p4.E > 0.05]), 0.11, 0.15)
    pi0 = pi0[pi0.p4.p > 0.2]
    for q in 1, -1:
        kaon = event.charged(K, (t.charge == -q) & (t.k > 0.2 * (t.k + t.pi)))
        same, other = event.charged(PI, t.charge == q), event.charged(PI, t.charge == -q)
        for d0 in combined(kaon, same), combined(kaon, same, pi0), combined(kaon, pairs(same), other):
            d0 = within(d0, 1.8, 1.92)
            dstar = combined(d0[d0.p4.boostCM_of(event.beams).p > 1.5], same)
            difference = dstar.p4.mass - dstar.first_mass
            dstar = dstar[(difference > 0.14) & (difference < 0.155)]
            found.append(event.in_window(combined(dstar, other), 5.2 - 0.02, 0.2 + 0.1))
    assert event.assert_found(*found) > 150
    assert all(ak.any(ak.num(each) > 0) for each in found)
