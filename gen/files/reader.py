"""Apply the statements of decay files in order, as EvtGen does: the master table, then the user's file."""

import copy
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from y4s.core.errors import InputError, did_you_mean
from y4s.gen.decay_table import B_MESONS, Channel, DecayTable, Species
from y4s.gen.decays.models.catalogue import MODELS, evtgen_models
from y4s.gen.files import particle_shapes
from y4s.gen.files.cp_models import CP_MODELS
from y4s.gen.files.isobar_syntax import IsobarParser
from y4s.gen.files.opening import Master, Source, decay_source, hint_for, master_source
from y4s.gen.files.syntax import Line, Statement, mistake, parse
from y4s.gen.particles import known_particles
from y4s.gen.settings import GenSettings
from y4s.gen.table_cache import shared

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_FLAGS = ("PHOTOS", "FSR", "VERBOSE", "SUMMARY")  # may stand between the daughters and the model
_LINKS = ("Decay", "CDecay", "CopyDecay", "ChargeConj")  # statements that name further particles
_READ_MODELS = {*MODELS, *CP_MODELS, "VSS_BMIX", "VSS_MIX"}
MAX_ALIASES = 2000
MAX_CHANNELS = 100_000  # written or copied, over both files; Belle II's master table has 10,000
WHOLE_TABLE_BLOCKS = 150  # Decay blocks from which on a user's file may be a master table


def _file(where: str) -> str:
    return where.rpartition(":")[0]


def _line(where: str) -> str:
    return where.rpartition(":")[2]


def _is_whole_table(statements: list[Statement]) -> bool:
    decayed = {statement.words[0] for statement in statements if statement.keyword == "Decay"}
    return len(decayed) >= WHOLE_TABLE_BLOCKS and {"Upsilon(4S)", "B0", "D0", "pi0"} <= decayed


class Reader:
    """Holds the `table` that the statements so far give, and remembers where each thing was said.

    The settings add particles and models, and their CKM angles replace the master table's symbols for those.
    """

    def __init__(self, settings: GenSettings) -> None:
        self.table = known_particles(settings.particles)
        self._own_models = {model.name: model for model in settings.models}
        self.notices: list[str] = []
        self.has_statements = False  # on top of the master table
        self.user_file: str | None = None
        self.blocks: dict[str, str] = {}  # particle → where its decays were last set
        self.aliases: dict[str, str] = {}  # alias → where it was declared
        self.changed: dict[str, str] = {}  # particle → where its mass, width or range was last changed
        # A master table may hold particles that we lack. Its mistakes count once an event can reach them.
        self.faults: dict[str, str] = {}
        self.emptied: set[str] = set()  # left undecayed on purpose, by an empty block
        self.originals: dict[str, str] = {}  # alias → its particle
        self.idle_symbols: dict[str, str] = {}  # a symbol's new value that no later line uses → where
        self.angle_lines: set[str] = set()  # where one of the CKM angles is used
        self.idle_widths: dict[str, particle_shapes.IdleWidth | None] = {}
        self.reshaped: set[str] = set()  # particles whose mass or line shape the user's file sets
        self.sets_radiation = False  # whether that file does
        self._conjugated: dict[str, str] = {}  # particle → the CDecay that last copied its block
        self._angles = settings.ckm_angles
        self._symbols: dict[str, float] = dict(self._angles)
        self._derived: set[str] = set()  # symbols that are defined as one of the angles
        self._model_aliases: dict[str, list[str]] = {}
        self._paired: set[str] = set()  # aliases with a ChargeConj
        self._radiation = "normal"
        self._tuning: list[str] = []
        self._said: set[str] = set()
        self._n_channels = 0

    def continued(self, user_file: str, settings: GenSettings) -> "Reader":
        """A copy, for a user's file on top of what has been read."""
        new = copy.copy(self)
        vars(new).update({name: copy.copy(value) for name, value in vars(self).items()})
        new.table = {name: species.copy() for name, species in self.table.items()}
        new.user_file, new._own_models = user_file, {model.name: model for model in settings.models}
        return new

    def read(self, statements: list[Statement], notices: list[str]) -> None:
        for name in self._own_models.keys() & {*_READ_MODELS, *_FLAGS, *self.table}:
            raise InputError(f"The model {name} needs another name: y4s has a model or a particle called so.")
        self.notices += notices
        self.has_statements = bool(self.user_file and statements)
        for statement in statements:
            try:
                self._apply(statement)
            except InputError as error:
                changes_particle = statement.keyword not in _LINKS and statement.words[0] in self.table
                if self.is_users(statement.where) or changes_particle:
                    raise
                self.faults[statement.words[0]] = str(error)
        self._switch_radiation()

    def is_users(self, where: str) -> bool:
        """Whether a statement stands in the user's file on top of the master table."""
        return _file(where) == self.user_file

    def is_own(self, name: str) -> bool:
        """Whether a particle's decays are the user's choice, not the master table's nor a copy of those."""
        species = self.table[name]
        if not species.channels:
            return self.is_users(self.blocks.get(name, ""))
        where = species.channels[0].where
        if self.is_users(where) or not species.is_alias or abs(species.pdg) not in B_MESONS:
            return self.is_users(where)
        original = self.table[self.originals[name]]  # a master table of the user's may hold a signal B too
        usual = (self.table[n].channels[:1] for n in (original.name, original.conjugate))
        return all(c.where != where for first in usual for c in first)

    def require(self, name: str) -> Species:
        """A particle that an event can reach."""
        if name in self.faults:
            raise InputError(self.faults[name])
        return self.table[name]

    def notify(self, where: str, message: str, once: str | None = None) -> None:
        """Add a notice, unless the same one, or one with the same `once`, is there."""
        if (key := once or where + message) not in self._said:
            self._said.add(key)
            self.notices.append(f"{where}: {message}")

    def notify_idle_widths(self, reached: Iterable[str]) -> None:
        for name in reached:
            if idle := self.idle_widths.get(name):
                remark = f"this width does not give {name} a lifetime of {idle.lifetime:.4g} ps"
                self.notify(idle.where, f"{remark}, here or in EvtGen.", once=f"width {idle.where}")

    def finish(self) -> None:
        """Apply what holds for the whole table wherever it stands."""
        if self._tuning:
            self.notices.append(
                f"{self._tuning[0]}: skipped {len(self._tuning)} statement(s) that tune Pythia or JETSET; "
                "y4s has its own hadronisation."
            )
        for name, where in self.changed.items():
            if remark := particle_shapes.settle_range(self.table[name], where):
                self.notify(where, remark)
        self._share_pythia_codes()

    def _switch_radiation(self) -> None:
        """The last switch holds for every line, wherever it stands."""
        always, if_flagged = self._radiation == "yes", self._radiation != "no"
        for species in self.table.values():
            for i, line in enumerate(species.channels):
                if line.radiates != (always or (if_flagged and line.has_flag)):
                    species.channels[i] = replace(line, radiates=not line.radiates)

    def _share_pythia_codes(self) -> None:
        """Give the master table's PYTHIA lines of an antiparticle the codes of the particle's.

        EvtGen hands Pythia only the particle's lines, so it never uses two odd codes of Belle II's anti-B0.
        """
        table, codes = self.table, {}

        def lines(name: str) -> list[Channel]:
            return [c for c in table[name].channels if c.model == "PYTHIA" and not self.is_users(c.where)]

        for species in table.values():
            if species.pdg < 0 and not species.is_alias:
                free = lines(species.conjugate)
                for line in lines(species.name):
                    mirrored = tuple(table[name].conjugate for name in line.daughters)
                    if twin := next((c for c in free if c.daughters == mirrored), None):
                        free.remove(twin)
                        if twin.arguments != line.arguments:
                            codes[line.where] = twin.arguments
        for species in table.values():
            species.channels = [
                replace(c, arguments=codes[c.where]) if c.model == "PYTHIA" and c.where in codes else c
                for c in species.channels
            ]

    def _apply(self, statement: Statement) -> None:
        keyword, words, where, lines = statement
        match keyword:
            case "Decay":
                self._set_decays(self._species(words[0], where), self._block(lines, where), where)
                if not lines:
                    self.emptied.add(words[0])
            case "CDecay":
                self._conjugate_decays(self._species(words[0], where), where)
            case "CopyDecay":
                new, old = (self._species(word, where) for word in words)
                self._copy_decays(new, old, list(old.channels), where)
            case "Alias":
                self._alias(words[0], self._species(words[1], where), where)
            case "ChargeConj":
                self._pair(self._species(words[0], where), self._species(words[1], where), where)
            case "Define" if words[0] in self._angles:
                if self.is_users(where):  # it may mean something else here, or go with phases of its own
                    raise mistake(
                        where, f"gen.rho_bar and gen.eta_bar set {words[0]} too. Remove this line, or them."
                    )
            case "Define":
                value = self._number(words[1], where)
                self._derived.discard(words[0])
                if where in self.angle_lines:
                    self._derived.add(words[0])
                if self._symbols.get(words[0], value) != value:
                    self.idle_symbols[words[0]] = where
                self._symbols[words[0]] = value
            case "ModelAlias":
                self._model_aliases[words[0]] = words[1:]
            case _ if keyword.startswith(("Pythia", "JetSet")):
                self._tuning.append(where)
            case _ if keyword.endswith(("Photos", "FSR")):
                self._radiation = keyword.removesuffix("Photos").removesuffix("FSR")
                self.sets_radiation = self.is_users(where)
            case _:
                self._change(keyword, self._species(words[0], where), words[1:], where)

    def _species(self, name: str, where: str) -> Species:
        if name not in self.table:
            hint = hint_for(name, self.table)
            raise mistake(
                where,
                f"unknown particle '{name}'.{hint} Declare an alias before its use, "
                "and a new particle in the setting gen.particles.",
            )
        return self.table[name]

    def _number(self, word: str, where: str) -> float:
        self.idle_symbols.pop(symbol := word.removeprefix("-"), None)
        if symbol in self._angles or symbol in self._derived:
            self.angle_lines.add(where)
        if word in self._symbols:
            return self._symbols[word]
        if word.startswith("-") and word[1:] in self._symbols:
            return -self._symbols[word[1:]]
        if not _NUMBER.fullmatch(word):
            if re.match(r"\W*\d", word):
                raise mistake(where, f"{word!a} is no number. Write numbers like -0.5 or 0.507e12.")
            hint = did_you_mean(word, self._symbols)
            raise mistake(where, f"'{word}' is not defined.{hint} Add 'Define {word} VALUE' above this line.")
        if not math.isfinite(float(word)):
            raise mistake(where, f"the number {word} is too large.")
        return float(word)

    def _alias(self, name: str, original: Species, where: str) -> None:
        if name in self.table:
            if self.table[name].pdg != original.pdg:
                raise mistake(where, f"'{name}' already names another particle. Choose a new name.")
            return
        if len(self.aliases) == MAX_ALIASES:
            raise mistake(where, f"more than {MAX_ALIASES} aliases.")
        self.aliases[name] = where
        if original.name in self.changed:
            self.changed[name] = self.changed[original.name]
            self.idle_widths[name] = self.idle_widths.get(original.name)
        self.originals[name] = self.originals.get(original.name, original.name)
        # Until a ChargeConj names its partner, an alias has the plain antiparticle, or is its own.
        conjugate = self.table[self.originals[name]].conjugate
        conjugate = name if conjugate == self.originals[name] else conjugate
        waves = dict(original.partial_waves)
        self.table[name] = replace(
            original, name=name, conjugate=conjugate, is_alias=True, channels=[], partial_waves=waves
        )

    def _pair(self, first: Species, second: Species, where: str) -> None:
        if self.table[first.conjugate].pdg != second.pdg:
            raise mistake(where, f"{first.name} and {second.name} are not each other's antiparticles.")
        first.conjugate, second.conjugate = second.name, first.name
        self._paired |= {first.name, second.name}

    def conjugate(self, name: str, where: str) -> str:
        """The antiparticle's name. A missing ChargeConj is made good if only one alias can be meant."""
        species = self.table[name]
        if not species.is_alias or species.name in self._paired or species.conjugate == species.name:
            return species.conjugate
        file = _file(self.aliases[name])
        unpaired = [
            self.table[n] for n, at in self.aliases.items() if n not in self._paired and _file(at) == file
        ]
        alike = [other for other in unpaired if other.pdg == species.pdg]
        partners = [other.name for other in unpaired if other.pdg == -species.pdg]
        if len(partners) != 1 or len(alike) != 1:
            partner = partners[0] if partners else "ITS-ANTIPARTICLE'S-ALIAS"
            raise mistake(
                where,
                f"this line needs the antiparticle of the alias {species.name}. "
                f"Add a line such as 'ChargeConj {species.name} {partner}' above.",
            )
        self.notify(where, f"assumed the missing 'ChargeConj {species.name} {partners[0]}'.")
        self._pair(species, self.table[partners[0]], where)
        return partners[0]

    def _set_decays(self, species: Species, channels: list[Channel], where: str) -> None:
        self._n_channels += len(channels)
        if self._n_channels > MAX_CHANNELS:
            raise mistake(where, f"with this block the table has more than {MAX_CHANNELS:,} channels.")
        self._notify_replaced(species, channels, where)
        species.channels = channels
        if channels and species.lifetime == math.inf:  # a massive alias of the photon, say: EvtGen's cτ is 0
            species.lifetime = 0.0
        self.blocks[species.name] = where
        self.emptied.discard(species.name)
        self.faults.pop(species.name, None)

    def _notify_replaced(self, species: Species, channels: list[Channel], where: str) -> None:
        """The last block wins. One that the user has written should not vanish unseen."""
        earlier, cdecay = self.blocks.get(species.name, ""), self._conjugated.pop(species.name, None)
        if not (self.is_users(earlier) and species.channels):
            return
        if [replace(c, where="") for c in species.channels] != [replace(c, where="") for c in channels]:
            remark = f"this replaces the decays of {species.name} from line {_line(earlier)}, as in EvtGen."
            if cdecay and self.blocks.get(species.conjugate) == cdecay:
                remark += (
                    f" {species.conjugate} keeps the earlier ones, by the CDecay in line {_line(cdecay)}."
                )
            self.notify(where, remark)

    def _copy_decays(self, new: Species, old: Species, channels: list[Channel], where: str) -> None:
        self._set_decays(new, channels, where)
        if old.name in self.emptied:
            self.emptied.add(new.name)
        if old.name in self.faults:
            self.faults[new.name] = self.faults[old.name]

    def _conjugate_line(self, line: Channel, where: str) -> Channel:
        daughters = [self.conjugate(name, where) for name in line.daughters]
        if not (line.own and line.own.time_dependent):
            return replace(
                line, daughters=tuple(daughters), is_mirrored=bool(line.own) and not line.is_mirrored
            )
        # Its amplitudes are those of both flavours into one state, whose order must stay.
        codes = [self.table[name].pdg for name in line.daughters]
        if sorted(codes) != sorted(self.table[name].pdg for name in daughters):
            raise mistake(
                where,
                f"CDecay cannot give the amplitudes of {line.model} for the conjugate final state. "
                "Write a line for each state in the blocks of both flavours.",
            )
        by_code = {code: [name for name in daughters if self.table[name].pdg == code] for code in codes}
        return replace(line, daughters=tuple(by_code[code].pop(0) for code in codes))

    def _conjugate_decays(self, species: Species, where: str) -> None:
        original = self.table[self.conjugate(species.name, where)]
        channels = [self._conjugate_line(channel, where) for channel in original.channels]
        self._copy_decays(species, original, channels, where)
        self._conjugated[original.name] = where

    def _block(self, lines: list[Line], where: str) -> list[Channel]:
        channels = [self._channel(line) for line in lines]
        total = sum(channel.fraction for channel in channels)
        if channels and not 0 < total < math.inf:
            raise mistake(where, f"the branching fractions of this block add up to {total:g}.")
        return [
            replace(channel, fraction=channel.fraction / total) for channel in channels if channel.fraction
        ]

    def _channel(self, line: Line) -> Channel:
        (first, *words), where = line
        if not _NUMBER.fullmatch(first) or float(first) < 0:
            raise mistake(where, f"'{first}' is no branching fraction. Write a number ≥ 0 such as 0.25.")
        if words and _NUMBER.fullmatch(words[0]):
            raise mistake(where, f"a stray '{first}' or '{words[0]}': a channel starts with one number.")
        count = next((index for index, word in enumerate(words) if word not in self.table), len(words))
        daughters, rest = words[:count], words[count:]
        model = [word for word in rest if word not in _FLAGS]
        if not model:
            raise mistake(where, "this channel names no model. For phase space, end it with 'PHSP;'.")
        if any(map(self._is_model, model[1:])):
            if not self._is_model(model[0]):
                self._species(model[0], where)
            if any(word in self.table and word not in self._symbols for word in model[1:]):
                raise mistake(
                    where, "this channel runs into the next. Add ';' after its model and arguments."
                )
        name, *arguments = self._model_aliases.get(model[0], model[:1]) + model[1:]
        flag = "PHOTOS" in rest or "FSR" in rest
        if not daughters and not self._is_model(model[0]):
            raise mistake(where, f"'{name}' is neither a particle nor a model.{hint_for(name, self.table)}")
        if not daughters and name in _READ_MODELS - {"PYTHIA"}:  # Pythia, like TAUOLA, may choose them itself
            raise mistake(where, "this channel has no daughters. Its form is 'FRACTION DAUGHTERS MODEL;'.")
        if name == "PTO3P":
            parser = IsobarParser(arguments, where, self.table, lambda word: self._number(word, where))
            return Channel(
                float(first), tuple(daughters), name, (), flag, where, parser.model(), has_flag=flag
            )
        own = self._own_models.get(name)
        if name not in _READ_MODELS and not own:  # it may take words; it is refused if an event can reach it
            arguments = [word for word in arguments if word in self._symbols or _NUMBER.fullmatch(word)]
        values = tuple(self._number(word, where) for word in arguments)
        return Channel(float(first), tuple(daughters), name, values, flag, where, own=own, has_flag=flag)

    def _is_model(self, word: str) -> bool:
        return any(
            word in names for names in (_READ_MODELS, evtgen_models(), self._model_aliases, self._own_models)
        )

    def _change(self, keyword: str, species: Species, words: list[str], where: str) -> None:
        if self.is_users(where):
            self.reshaped.add(species.name)
        if keyword == "IncludeBirthFactor":
            species.birth_factor = words[0] == "yes"
        elif keyword == "IncludeDecayFactor":
            species.decay_factor = words[0] == "yes"
        elif keyword == "SetLineshapePW":
            if int(words[2]) > 4:
                raise mistake(where, "a line shape's partial wave must be one of 0 to 4.")
            daughters = sorted(self._species(word, where).name for word in words[:2])
            species.partial_waves[tuple(daughters)] = int(words[2])
        elif keyword.startswith("LS"):
            original = self.table[self.originals.get(species.name, species.name)]
            particle = original.name if original.pdg > 0 else original.conjugate
            particle_shapes.set_line_shape(keyword, species, particle, where)
            self.changed[species.name] = where
        else:
            values = [self._number(word, where) for word in words]
            particle_shapes.set_figures(keyword, species, values, where)
            if len(values) > 1 and self.is_users(where):
                self.idle_widths[species.name] = particle_shapes.idle_width(species, values[1], where)
            self.changed[species.name] = where


def read_master(master: Master) -> Reader:
    """Shared by all files on top of it; see `Reader.continued`."""

    def build() -> Reader:
        (reader := Reader(master.settings)).read(*parse(master.source.text, master.source.name))
        return reader

    return shared(("master table", master.key), build)


def read_files(master: Source, user: Source, settings: GenSettings | None = None) -> Reader:
    settings = settings or GenSettings()
    statements, notices = parse(user.text, user.name)
    if _is_whole_table(statements):
        reader = Reader(settings)
        notices.append(f"{user.name} is a whole decay table, and is read as the master table.")
    else:
        reader = read_master(Master.under(user, master, settings)).continued(user.name, settings)
    reader.read(statements, notices)
    reader.finish()
    return reader


def decay_table(decay: str | Path = "generic") -> DecayTable:
    """The whole table that a built-in name or a file gives on top of Belle II's, unchecked."""
    return read_files(master_source(None), decay_source(decay)).table
