"""The decay models that we know: what each takes, and how it departs from EvtGen's, if it does."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from y4s.core.errors import did_you_mean, option
from y4s.gen.decay_table import Channel, DecayTable, Species
from y4s.gen.decays import layout
from y4s.gen.decays.hadronisation.recipes import is_parton, is_quark_level, line_fault
from y4s.gen.decays.models import helicity, three_pions
from y4s.gen.decays.models.dalitz import find_mode
from y4s.gen.decays.models.exclusive import isgw2, rare
from y4s.gen.decays.models.exclusive.semileptonic import has_charm_decay
from y4s.gen.decays.models.inclusive import b_to_s_gamma
from y4s.gen.decays.models.own.tabulating import BROAD, approximation_of, spin_states
from y4s.gen.particles import is_declared
from y4s.gen.settings import ModelDescription
from y4s.gen.table_cache import stored

LEPTONS, TAU = (11, 13, 15), 15
_INCLUSIVE = 43, 44, 30343, 30353, 30363, 30643, 30653  # the codes of Xu, Xs and Xd
_KINDS = {"S": "spin 0", "D": "spin 1/2", "V": "spin 1", "T": "spin 2"}
_KINDS |= {"P": "photon", "L": "charged lepton", "N": "neutrino", "*": "any"}


@dataclass(frozen=True)
class Model:
    kind: int  # how its momenta are drawn; see layout.py
    # Each form is a letter of _KINDS for the parent and for each daughter, with the argument counts that it
    # takes. The form "" fits any particles; no counts means that they depend on the line.
    forms: dict[str, tuple[int, ...]]
    approximation: str | None = None


class Review(NamedTuple):
    error: str | None = None
    approximation: str | None = None


def _two_body(*counts: int, forms: str) -> Model:
    return Model(layout.HELICITY, dict.fromkeys(forms.split(), counts))


def _form_factors(**counts: tuple[int, ...]) -> Model:
    return Model(layout.SEMILEPTONIC, {f"S{meson}LN": taken for meson, taken in counts.items()})


_FLAT, _FREE_QUARK = "phase space", "V−A without form factors or spin"
_KROLL_WADA = "Kroll and Wada's rate, with more pairs near threshold than EvtGen"
MODELS: dict[str, Model] = {
    "PHSP": Model(layout.PHASE_SPACE, {"": (0,)}),
    "PYTHIA": Model(layout.HADRONISE, {"": (0, 1)}),
    "SVS": _two_body(0, forms="SVS"),
    "STS": _two_body(0, forms="STS"),
    "VSS": _two_body(0, forms="VSS"),
    "TSS": _two_body(0, forms="TSS"),
    "VLL": _two_body(0, forms="VDD"),
    "SLN": _two_body(0, forms="SLN"),
    "SLL": _two_body(0, forms="SLL"),
    "SVV_HELAMP": _two_body(6, forms="SVV"),
    "SVP_HELAMP": _two_body(4, forms="SVP"),
    "VSP_PWAVE": _two_body(0, forms="VSP"),
    "VVS_PWAVE": _two_body(6, forms="VVS"),
    "TVS_PWAVE": _two_body(6, forms="TVS"),
    "VVP": _two_body(0, 8, forms="VVP"),
    "HELAMP": _two_body(forms="***"),
    "PARTWAVE": _two_body(forms="***"),
    "HypNonLepton": _two_body(2, 3, forms="DDS"),
    # The pair generator gives these their time dependence.
    "VSS_MIX": _two_body(1, forms="VSS"),
    "VSS_BMIX": Model(layout.PHASE_SPACE, {"VSS": (), "VSSSS": ()}),
    "SSD_CP": _two_body(8, 12, 14, forms="SSS SVS SSV STS SST"),
    "SSS_CP": _two_body(7, forms="SSS"),
    "SVS_CP": _two_body(7, forms="SVS"),
    "SVS_CPLH": _two_body(8, forms="SVS"),
    "SVS_NONCPEIGEN": _two_body(7, 11, forms="SVS"),
    "SVV_CP": _two_body(9, forms="SVV"),
    "SVP_CP": _two_body(7, forms="SVP"),
    "PHSP_CP": Model(layout.PHASE_SPACE, {"": (7,)}),
    "HQET": _form_factors(S=(1, 2), V=(3, 4)),
    "HQET2": _form_factors(S=(2, 3), V=(4, 5)),
    "HQET3": _form_factors(S=(3,), V=(5,)),
    "BGL": _form_factors(S=(8,), V=(6,)),
    "BCL": _form_factors(S=(8,), V=(11,)),
    "LLSW": _form_factors(S=(2, 3, 4), V=(2, 3, 4), T=(2, 3, 4)),
    "SLPOLE": _form_factors(S=(8,), V=(16,)),
    "SLBKPOLE": _form_factors(S=(4,)),
    "ISGW2": _form_factors(S=(0,), V=(0,), T=(0,)),
    "GOITY_ROBERTS": Model(layout.TWO_MESONS, {"SSSLN": (0,), "SVSLN": (0,)}),
    "FLATQ2": Model(layout.FLAT_Q2, {"S*DD": (0, 1)}),
    "LNUGAMMA": Model(layout.DILEPTON, {"SLNP": (3, 4)}),
    "BTOSLLBALL": Model(layout.DILEPTON, {"SSLL": (0, 1), "SVLL": (0, 1)}),
    "BTOSLLALI": Model(layout.DILEPTON, {"SSLL": (0,), "SVLL": (0,)}),
    "KNUNU": Model(layout.DILEPTON, {"SSNN": (0,)}),
    "KSTARNUNU_REV": Model(layout.DILEPTON, {"SVNN": (0,)}),
    "VUB": Model(layout.B_TO_U, {"S*LN": ()}),
    "BTOXSGAMMA": Model(layout.PHASE_SPACE, {"S*P": ()}),
    "BTOXSLL": Model(layout.B_TO_S, {"S*LL": (0, 4, 5)}),
    "BTOXSNUNU_FERMI": Model(layout.B_TO_S, {"S*NN": (0, 3, 4, 6)}),
    "BTO3PI_CP": Model(layout.WAVES, {"SSSS": (2,)}),
    "TAULNUNU": Model(layout.FREE_QUARK, {"LLNN": (0,)}),
    "TAUSCALARNU": _two_body(0, forms="LSN"),
    "TAUVECTORNU": _two_body(0, forms="LVN"),
    "TAUHADNU": Model(layout.TAU_PIONS, {"LSN": (0,), "LSSN": (5,), "LSSSN": (7,)}),
    "D_DALITZ": Model(layout.ISOBARS, {"SSSS": (0,)}),
    "PTO3P": Model(layout.WAVES, {"SSSS": (0,)}),
    "PI0_DALITZ": Model(layout.LEPTON_PAIR, {"SLLP": (0,)}, _KROLL_WADA),
    "OMEGA_DALITZ": Model(layout.VECTOR_TO_THREE, {"VSSS": (0,)}),
    "ETA_DALITZ": Model(layout.DALITZ_POLYNOMIAL, {"SSSS": (0,)}),
    "ETA_FULLDALITZ": Model(layout.DALITZ_POLYNOMIAL, {"SSSS": (6,)}),
    "ETA_PI0DALITZ": Model(layout.DALITZ_POLYNOMIAL, {"SSSS": (1,)}),
    "ETAPRIME_DALITZ": Model(layout.DALITZ_POLYNOMIAL, {"SSSS": (4,)}),
    "VVPIPI": Model(layout.DIPION, {"VVSS": (0,)}),
    "YMSTOYNSPIPICLEOBOOST": Model(layout.DIPION, {"VVSS": ()}, "VVPIPI"),
}


@functools.cache
def evtgen_models() -> set[str]:
    """Their names, whether we have them or not."""

    def build() -> set[str]:
        from decaylanguage.dec.enums import known_decay_models  # slow to import

        return set(known_decay_models)

    return stored("EvtGen's models", build)


def _is(species: Species, letter: str) -> bool:
    if letter == "P" or species.pdg == helicity.PHOTON:
        return letter in "P*" and species.pdg == helicity.PHOTON
    if letter in "LN":
        return abs(species.pdg) in (LEPTONS if letter == "L" else helicity.NEUTRINOS)
    return letter == "*" or species.two_spin == {"S": 0, "D": 1, "V": 2, "T": 4}[letter]


def _fits(form: str, particles: list[Species]) -> bool:
    return not form or (len(form) == len(particles) and all(map(_is, particles, form)))


def _counts(channel: Channel, form: str, parent: Species, daughters: list[Species]) -> tuple[int, ...]:
    match channel.model:
        case "HELAMP":
            return (2 * len(helicity.projections(parent, *daughters)),)
        case "PARTWAVE":
            return (2 * len(helicity.partial_waves(parent, *daughters)),)
        case "VUB":  # the fourth argument counts the pairs of mass and weight
            return (4 + 2 * max(abs(int(channel.arguments[3])), 1) if len(channel.arguments) > 3 else 6,)
        case "BTOXSGAMMA":  # the first argument chooses among four models
            return b_to_s_gamma.COUNTS.get(int(channel.arguments[0]), ()) if channel.arguments else (1,)
    return MODELS[channel.model].forms[form] or (len(channel.arguments),)


def _helicity_fault(channel: Channel, parent: Species, daughters: list[Species]) -> str | None:
    arguments = channel.arguments
    if channel.model == "VVS_PWAVE" and arguments[2]:
        return "VVS_PWAVE has no P wave, here or in EvtGen. Use PARTWAVE."
    if channel.model == "TVS_PWAVE" and (arguments[0] or arguments[4] or not arguments[2]):
        return "TVS_PWAVE has only its D wave, the third argument, here and in EvtGen. Use PARTWAVE."
    if channel.model == "HypNonLepton" and abs(arguments[0]) > 1:
        return "the asymmetry α, the first argument, must lie between −1 and 1."
    if not helicity.amplitudes(channel.model, arguments, parent, *daughters):
        return "every amplitude that these particles allow is zero. Give one a magnitude."
    return None


def _vub_fault(parent: Species, arguments: tuple[float, ...]) -> str | None:
    masses, weights = list(arguments[4::2]), arguments[5::2]
    if not 0 < arguments[0] < parent.mass or min(arguments[1:3]) < 0:
        return "VUB needs an m_b between 0 and the parent's mass, and no negative a or α_s."
    if masses != sorted(masses) or min(weights) < 0 or not any(weights):
        return "VUB needs rising masses, and weights that are not negative nor all zero."
    return None


def _rare_fault(channel: Channel, daughters: list[Species]) -> str | None:
    name, arguments = channel.model, channel.arguments
    if name != "LNUGAMMA" and daughters[1].pdg != -daughters[2].pdg:
        return f"{name} needs a lepton and its own antiparticle. For other pairs, use PHSP or FLATQ2."
    if name == "BTOSLLBALL" and (arguments or (1,))[0] not in (
        sets := rare.form_factor_sets(daughters[0].pdg)
    ):
        remedy = (
            f"Its argument may be {' or '.join(map(str, sets))}." if sets else "BTOSLLALI takes any meson."
        )
        return f"BTOSLLBALL has no such form factors for {daughters[0].name}, here or in EvtGen. {remedy}"
    if name.startswith("BTOXS") and (
        min(arguments, default=0) < 0 or 0 in arguments[2 + (name == "BTOXSLL") :][:1]
    ):
        return f"{name} needs masses that are not negative, and a positive Fermi momentum."
    return None


def _own_models() -> str:
    return f"{option('models', 'FILE')} adds a model written in Python."


def _stand_in(model: str) -> str:
    if model == "TAUOLA":
        return "Write the τ's channels with TAULNUNU, TAUSCALARNU, TAUVECTORNU and TAUHADNU."
    if "CP" in model or "MIX" in model:
        return "SSD_CP, SVV_CP, SVP_CP, PHSP_CP and PTO3P have CP violation; PHSP would lose it."
    return "PHSP gives plain phase space."


def _own_fault(
    model: ModelDescription, parent: Species, line: Channel, daughters: list[Species]
) -> str | None:
    name, spins = model.name, [particle.two_spin for particle in (parent, *daughters)]
    if not 2 <= len(daughters) <= layout.MAX_DAUGHTERS or any(map(is_parton, daughters)):
        return f"{name} needs 2 to {layout.MAX_DAUGHTERS} hadrons, leptons or photons as daughters."
    if model.daughters not in (None, len(daughters)):
        return f"{name} takes {model.daughters} daughters, not {len(daughters)}."
    if model.arguments not in (None, len(line.arguments)):
        return f"{name} takes {model.arguments} arguments, not {len(line.arguments)}."
    if model.time_dependent and not line.arguments:
        return f"{name} depends on time, so its first argument must be Δm in 1/s. Write '{name} dm'."
    if model.amplitudes or model.time_dependent:
        if sum(spins) % 2 or max(spins) >= layout.MAX_STATES:
            return f"the amplitudes of {name} need spins up to 3 that can add up to the parent's."
        if not 0 < len(spin_states(line, parent, daughters)) <= layout.MAX_TERMS:
            return f"these particles give {name} no amplitude, or more than {layout.MAX_TERMS}."
    return None


def _fault(table: DecayTable, parent: Species, channel: Channel, daughters: list[Species]) -> str | None:
    name, arguments = channel.model, channel.arguments
    if channel.own:
        return _own_fault(channel.own, parent, channel, daughters)
    if name not in MODELS and name in evtgen_models():
        return f"y4s lacks EvtGen's model {name}. {_stand_in(name)} {_own_models()}"
    if name not in MODELS:
        return f"y4s has no model {name}.{did_you_mean(name, MODELS)} {_stand_in(name)} {_own_models()}"
    if len(daughters) > layout.MAX_DAUGHTERS:
        return f"a line may have {layout.MAX_DAUGHTERS} daughters at most. Decay some in a step of their own."
    model = MODELS[name]
    form = next((form for form in model.forms if _fits(form, [parent, *daughters])), None)
    if form is None:
        wanted = [
            f"({_KINDS[form[0]]} → {', '.join(map(_KINDS.__getitem__, form[1:]))})" for form in model.forms
        ]
        return f"{name} needs {' or '.join(wanted)}, in that order. Reorder the daughters, or change model."
    if name in ("HELAMP", "PARTWAVE"):
        spins = [particle.two_spin for particle in (parent, *daughters)]
        if sum(spins) % 2 or max(spins) >= layout.MAX_STATES:
            return f"{name} needs spins up to 3 that can add up to the parent's. Check the daughters."
    if name == "BTOXSGAMMA" and arguments and arguments[0] not in b_to_s_gamma.COUNTS:
        return "the first argument of BTOXSGAMMA must be 1, 2, 3 or 4."
    if len(arguments) not in (counts := _counts(channel, form, parent, daughters)):
        allowed = " or ".join(map(str, counts))
        return f"{name} takes {allowed} arguments for these particles, not {len(arguments)}."
    if name == "PYTHIA" and is_quark_level(table, channel):
        return (fault := line_fault(table, parent, channel)) and f"{fault}."
    if not daughters or any(map(is_parton, daughters)):
        return f"{name} needs hadrons, leptons or photons as daughters. Only PYTHIA hadronises partons."
    if model.kind == layout.HELICITY:
        return _helicity_fault(channel, parent, daughters)
    if name == "D_DALITZ" and not find_mode(parent, daughters):
        return (
            "D_DALITZ has no amplitudes for this mode, here or in EvtGen. Use PHSP, or list its resonances."
        )
    if name == "BTO3PI_CP" and not three_pions.fits([daughter.pdg for daughter in daughters]):
        return "BTO3PI_CP needs the daughters pi+ pi- pi0. For others, write the isobars with PTO3P."
    first = daughters[0]
    if name == "GOITY_ROBERTS" and not (has_charm_decay(first) and daughters[1].mass < first.mass):
        return "GOITY_ROBERTS needs a charm meson and then a light one. Reorder the daughters."
    is_inclusive = abs(first.pdg) in _INCLUSIVE or first.width > 1e-3 or is_declared(first)
    if name.startswith(("VUB", "BTOXS")) and not is_inclusive:
        return f"{name} draws the hadrons' mass, which {first.name} cannot take. Use Xu0, Xsd or the like."
    if name == "VUB":
        return _vub_fault(parent, arguments)
    if model.kind in (layout.DILEPTON, layout.B_TO_S):
        return _rare_fault(channel, daughters)
    if name == "TAUHADNU" and len(daughters) > 2:
        codes = [daughter.pdg for daughter in daughters[:-1]]
        if len(set(codes)) != 2 or any(abs(code) not in (111, 211) for code in codes):
            return "TAUHADNU has currents for two pions, or three of which two are alike. Use PHSP."
    return None


def pythia_kind(parent: Species, daughters: list[Species], channel: Channel) -> int:
    """How a PYTHIA line without partons is drawn, by Pythia's code for its matrix element."""
    code = int(channel.arguments[0]) if channel.arguments else 0
    neutrinos = sum(_is(d, "N") for d in daughters)
    if len(daughters) > 2 and code == 21 and abs(parent.pdg) == TAU and neutrinos:
        return layout.TAU_HADRONS
    if len(daughters) > 2 and code in (22, 23) and neutrinos == 1 and any(_is(d, "L") for d in daughters):
        return layout.FREE_QUARK
    return layout.PHASE_SPACE


def _approximation(
    table: DecayTable, parent: Species, channel: Channel, daughters: list[Species]
) -> str | None:
    if channel.model == "PYTHIA":
        if is_quark_level(table, channel):
            return "y4s's own hadronisation"
        if pythia_kind(parent, daughters, channel) == layout.TAU_HADRONS:
            return "phase space with a V−A neutrino spectrum, without spin"
        if pythia_kind(parent, daughters, channel) == layout.FREE_QUARK:
            return _FREE_QUARK
        return _FLAT if any(channel.arguments) and len(daughters) > 2 else None
    if channel.model == "ISGW2" and not isgw2.covers(parent.pdg, daughters[0].pdg):
        return _FREE_QUARK
    if channel.model == "VUB" and abs(daughters[1].pdg) == TAU:
        return "the spectra of a massless lepton, cut to what a τ allows"
    if channel.model == "BTO3PI_CP" and not channel.isobars:
        return "phase space, without CP violation"
    if channel.isobars and max(particle.width for particle in (parent, *daughters)) > BROAD:
        return "the Dalitz plot of the pole masses, stretched to those of its broad particles"
    return (
        approximation_of(channel, parent, daughters) if channel.own else MODELS[channel.model].approximation
    )


def review(table: DecayTable, parent: Species, channel: Channel) -> Review:
    """What is wrong with a line's model, or else how we approximate it. Time dependence is not judged."""
    daughters = [table[name] for name in channel.daughters]
    if error := _fault(table, parent, channel, daughters):
        return Review(error)
    return Review(None, _approximation(table, parent, channel, daughters))
