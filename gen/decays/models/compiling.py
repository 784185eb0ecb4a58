"""Fills in the part of a compiled channel that its model needs."""

from collections.abc import Callable
from dataclasses import dataclass

from y4s.core.records import Record
from y4s.gen.decay_table import Channel, Species
from y4s.gen.decays import layout
from y4s.gen.decays.curves import Store
from y4s.gen.decays.grids import add_grid
from y4s.gen.decays.models import dalitz, helicity, partial_waves, tau, weighted, wilson
from y4s.gen.decays.models.catalogue import LEPTONS, MODELS, TAU, pythia_kind
from y4s.gen.decays.models.exclusive import dilepton, form_factors, goity_roberts, isgw2, rare, semileptonic
from y4s.gen.decays.models.inclusive import b_to_s, b_to_s_gamma, b_to_u
from y4s.gen.decays.models.own import tabulating

_FORM_FACTORS: dict[str, form_factors.FormFactors] = {
    "HQET": form_factors.hqet,
    "HQET2": form_factors.hqet2,
    "HQET3": form_factors.hqet3,
    "BGL": form_factors.bgl,
    "BCL": form_factors.bcl,
    "LLSW": form_factors.llsw,
    "SLPOLE": form_factors.pole,
    "SLBKPOLE": form_factors.modified_pole,
    "ISGW2": isgw2.isgw2,
}
_CURRENTS = {
    "BTOSLLBALL": rare.ball,
    "BTOSLLALI": rare.ali,
    "KNUNU": rare.neutrinos,
    "KSTARNUNU_REV": rare.neutrinos,
    "LNUGAMMA": rare.photon_and_leptons,
}


@dataclass
class ChannelCompiler:
    store: Store
    parent: Species
    line: Channel
    daughters: list[Species]
    floors: list[float]  # the daughters' least masses; for the first, the least at which it can decay
    channel: Record

    def fill(self) -> None:
        channel, model = self.channel, self.line.model
        channel.kind = layout.OWN if self.line.own else MODELS[model].kind
        channel.roles = 0, 1, 2
        if model == "PYTHIA":
            channel.kind = pythia_kind(self.parent, self.daughters, self.line)
        elif model == "BTO3PI_CP" and not self.line.isobars:
            channel.kind = layout.PHASE_SPACE
        elif model == "TAUHADNU" and len(self.daughters) == 2:
            channel.kind = layout.HELICITY
        elif model == "ISGW2" and not isgw2.covers(self.parent.pdg, self.daughters[0].pdg):
            channel.kind = layout.FREE_QUARK
        elif model == "BTOXSGAMMA":
            self.b_to_s_gamma()
        _BY_KIND.get(channel.kind, lambda _: None)(self)

    @property
    def _masses(self) -> list[float]:
        return [daughter.mass for daughter in self.daughters]

    def _place(self, codes: tuple[int, ...]) -> int:
        return next(i for i, daughter in enumerate(self.daughters) if abs(daughter.pdg) in codes)

    def _once(self, inputs: object, work: Callable[[], tuple[int, int]]) -> None:
        """Share a costly table between lines, such as conjugate ones."""
        if inputs not in self.store.known:
            self.store.known[inputs] = work()
        self.channel.curve, self.channel.start = self.store.known[inputs]

    def _lepton_roles(self, hadron: int, first: int) -> None:
        """The two leptons follow each other from the place `first` on."""
        swapped = self.daughters[first].pdg < 0
        self.channel.roles = hadron, first + swapped, first + 1 - swapped

    def _lightest_hadrons(self) -> float:
        self.channel.sets_mass, lightest = True, self.floors[0] * bool(self.daughters[0].channels) + 1e-3
        if lightest + sum(self.floors[1:]) >= self.parent.mass:
            raise ValueError(f"the hadrons must weigh {lightest:.3f} GeV at least, which leaves no room")
        return lightest

    def b_to_s_gamma(self) -> None:
        inputs = self.parent.mass, abs(self.daughters[0].pdg), self.line.arguments, self._lightest_hadrons()
        self._once(("γ", inputs), lambda: (self.store.add_curves(b_to_s_gamma.mass_curve(*inputs)), 0))

    def b_to_u(self) -> None:
        inputs = self.parent.mass, self.line.arguments, self._lightest_hadrons()
        self._once(("u", inputs), lambda: b_to_u.tabulate(self.store, *inputs))

    def b_to_s(self) -> None:
        self._lepton_roles(0, 1)
        if self.parent.pdg < 0:  # the angle is that of the ℓ⁺ from a b quark, and of the ℓ⁻ from a b̄
            self.channel.roles = self.channel.roles[[0, 2, 1]]
        tabulate = b_to_s.tabulate_leptons if self.line.model == "BTOXSLL" else b_to_s.tabulate_neutrinos
        inputs = self.parent.mass, self._masses[1], self.line.arguments, self._lightest_hadrons()
        self._once((tabulate, inputs), lambda: (-1, tabulate(self.store, *inputs)))

    def dilepton(self) -> None:
        parent, model, arguments, channel = self.parent, self.line.model, self.line.arguments, self.channel
        hadron, low, steps, channel.n_hands = 0, self.floors[0], [], 1
        if model == "LNUGAMMA":
            hadron, low, steps = 2, 0.0, [parent.mass * (parent.mass - 2 * arguments[0])]
        elif model.startswith("BTOSLL"):
            steps, channel.n_hands = [wilson.boundary()], 2
        self._lepton_roles(hadron, 0 if hadron else 1)
        meson, leptons = self.daughters[hadron], [self._masses[place] for place in channel.roles[1:]]
        inputs = _CURRENTS[model], arguments, parent, meson, leptons, low, steps
        shape = abs(meson.pdg), meson.mass, meson.width, low, meson.mass_max
        self._once(
            (model, arguments, parent.mass, shape, *sorted(leptons)),
            lambda: (-1, dilepton.tabulate(self.store, *inputs)),
        )
        channel.sign = 1 if parent.pdg < 0 else -1
        channel.gives_spin = channel.has_frame = True

    def two_mesons(self) -> None:
        """Isospin partners share a grid, since its variables are shares of their ranges."""
        channel, states, (meson, pion, lepton, _) = self.channel, self.daughters[0].two_spin + 1, self._masses
        inputs = states, self.parent.mass, (meson, pion, lepton, 0.0)
        self._lepton_roles(0, 2)
        self._once(
            ("Dπ", states, lepton, *(round(mass, 1) for mass in (self.parent.mass, meson, pion))),
            lambda: (-1, add_grid(self.store, *goity_roberts.density(*inputs))),
        )
        channel.sign, channel.n_hands = 1 if self.daughters[2].pdg > 0 else -1, 1
        channel.gives_spin = channel.has_frame = True

    def own_model(self) -> None:
        channel, model = self.channel, self.line.own
        assert model is not None
        channel.start = tabulating.tabulate(self.store, self.line, self.parent, self.daughters, self.floors)
        channel.has_frame, channel.gives_spin = True, model.amplitudes or model.time_dependent
        channel.reads_spin = channel.gives_spin and self.parent.two_spin > 0

    def flat_q2(self) -> None:
        self.channel.sign = any(self.line.arguments)

    def helicity(self) -> None:
        particles = self.parent, self.daughters[0], self.daughters[1]
        table = helicity.amplitudes(self.line.model, self.line.arguments, *particles)
        terms = helicity.term_rows(table, self.line.model, *particles)
        self.channel.start, self.channel.n_terms = self.store.add("helicity_terms", *terms), len(terms)
        self.channel.reads_spin, self.channel.gives_spin = self.parent.two_spin > 0, True

    def semileptonic(self) -> None:
        parent, (meson, lepton, _) = self.parent, self.daughters
        model, arguments = _FORM_FACTORS[self.line.model], self.line.arguments
        if self.line.model == "LLSW":
            arguments = form_factors.llsw_arguments(meson, arguments)
        low = self.floors[0]
        shape = abs(meson.pdg), meson.mass, meson.width, low, meson.mass_max
        self._once(
            (model, arguments, abs(parent.pdg), parent.mass, shape, lepton.mass),
            lambda: semileptonic.tabulate(self.store, model, arguments, parent, meson, lepton.mass, low),
        )
        self.channel.sign, self.channel.has_frame = 1 if lepton.pdg > 0 else -1, True
        self.channel.gives_spin = meson.two_spin > 0 or abs(lepton.pdg) == TAU

    def free_quark(self) -> None:
        lepton = self._place(LEPTONS)
        if self.line.model == "TAULNUNU":
            self.channel.roles = 2, 1, 0
            if abs(self.daughters[1].pdg) == TAU + 1:
                self.channel.roles = 1, 2, 0
            self.channel.sign, self.channel.reads_spin = 1 if self.parent.pdg > 0 else -1, True
        else:  # the parent pairs with a b quark's neutrino, but with a c quark's charged lepton
            neutrino = self._place(helicity.NEUTRINOS)
            is_charm = semileptonic.has_charm_decay(self.parent)
            self.channel.roles = (0, lepton, neutrino) if is_charm else (0, neutrino, lepton)

    def isobars(self) -> None:
        found = dalitz.find_mode(self.parent, self.daughters)
        assert found is not None
        number, self.channel.roles = found
        mass, masses = self.parent.mass, [self._masses[place] for place in found[1]]
        self._once((number, mass, *masses), lambda: (-1, dalitz.tabulate(self.store, number, mass, masses)))

    def waves(self) -> None:
        assert self.line.isobars is not None
        masses = (*self._masses, self.parent.mass)
        self.channel.start = partial_waves.tabulate(self.store, self.line.isobars, masses)

    def polynomial(self) -> None:
        arguments, masses, y_scale = self.line.arguments, self._masses, 3.0
        if self.line.model == "ETA_DALITZ":
            arguments = (-1.07,)
        elif self.line.model == "ETA_PI0DALITZ":  # 1 + 2α (X² + Y²)
            arguments = (0.0, 2 * arguments[0], 0.0, 2 * arguments[0])
        elif self.line.model == "ETAPRIME_DALITZ":
            y_scale = 2 + masses[2] / masses[1]
        polynomial = weighted.polynomial_row(arguments, y_scale, self.parent.mass, masses)
        self.channel.start = self.store.add("polynomials", polynomial)

    def vector_to_three(self) -> None:
        self.channel.reads_spin = True

    def dipion(self) -> None:
        self.channel.reads_spin = self.channel.gives_spin = True

    def lepton_pair(self) -> None:
        curve = weighted.lepton_pair_curve(self.parent.mass, self._masses[0])
        self.channel.curve = self.store.add_curves(curve)

    def tau_pions(self) -> None:
        codes = [daughter.pdg for daughter in self.daughters[:-1]]
        like = [i for i, code in enumerate(codes) if codes.count(code) == 2]
        order = [*like, 3 - sum(like)] if like else [0, 1]
        self.channel.roles = order[0], order[1], order[-1]
        arguments, mass, masses = self.line.arguments, self.parent.mass, [self._masses[i] for i in order]
        self._once(
            ("τ", arguments, mass, *masses), lambda: (-1, tau.tabulate(self.store, arguments, mass, masses))
        )
        self.channel.sign, self.channel.reads_spin = 1 if self.parent.pdg > 0 else -1, True

    def tau_hadrons(self) -> None:
        codes = [abs(daughter.pdg) for daughter in self.daughters]
        self.channel.roles[0] = codes.index(max(code for code in codes if code in helicity.NEUTRINOS))


_BY_KIND: dict[int, Callable[[ChannelCompiler], None]] = {
    layout.HELICITY: ChannelCompiler.helicity,
    layout.SEMILEPTONIC: ChannelCompiler.semileptonic,
    layout.DILEPTON: ChannelCompiler.dilepton,
    layout.TWO_MESONS: ChannelCompiler.two_mesons,
    layout.OWN: ChannelCompiler.own_model,
    layout.FLAT_Q2: ChannelCompiler.flat_q2,
    layout.B_TO_U: ChannelCompiler.b_to_u,
    layout.B_TO_S: ChannelCompiler.b_to_s,
    layout.FREE_QUARK: ChannelCompiler.free_quark,
    layout.ISOBARS: ChannelCompiler.isobars,
    layout.DALITZ_POLYNOMIAL: ChannelCompiler.polynomial,
    layout.VECTOR_TO_THREE: ChannelCompiler.vector_to_three,
    layout.WAVES: ChannelCompiler.waves,
    layout.DIPION: ChannelCompiler.dipion,
    layout.LEPTON_PAIR: ChannelCompiler.lepton_pair,
    layout.TAU_PIONS: ChannelCompiler.tau_pions,
    layout.TAU_HADRONS: ChannelCompiler.tau_hadrons,
}
