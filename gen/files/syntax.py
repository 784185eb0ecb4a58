"""The text of an EvtGen decay file, cut into statements by decaylanguage's grammar."""

import functools
import io
import re
from typing import NamedTuple

import lark

from y4s.core.errors import InputError, did_you_mean
from y4s.gen.files.opening import decaylanguage_file
from y4s.gen.table_cache import stored

# Where EvtGen accepts more than that grammar. A channel stays one token, since only the particle table can
# tell its daughters from a private model's name; like a ModelAlias, it runs over line ends up to its `;`.
_AMENDMENTS = r"""
%override start: (line | _NEWLINE)*
%override decay: "Decay" LABEL (CHANNEL | _NEWLINE | _SEMICOLON)* "Enddecay"
%override model_alias: "ModelAlias" LABEL MODEL _SEMICOLON*
%override copydecay: "CopyDecay" LABEL LABEL
%override define: "Define" LABEL (SIGNED_NUMBER | SYMBOL)
%override global_photos: SWITCH
%override pythia_def: LABEL_PYTHIA8_COMMANDS REST_OF_LINE
%override jetset_def: "JetSetPar" REST_OF_LINE
%override LABEL: /[^\s;]+/
%override SIGNED_NUMBER: /[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?(?!\S)/
%override _NEWLINE: /\n+/
%extend line: _SEMICOLON -> nothing
SWITCH: /(yes|no|normal)(Photos|FSR)\b/
SYMBOL: /[A-Za-z_]\S*/
CHANNEL: /[-+.\d]((?!Enddecay)[^;])*;/
MODEL: /[^\s;][^;]*;/
REST_OF_LINE: /\S[^\n]*/
"""

_OTHER_NAMES = {"a_4(2040)": "a_4(1970)", "tritium": "triton", "Upsilon(6S)": "Upsilon(11020)"}
MAX_STATEMENTS = 100_000  # counting each channel
MAX_LINE_LENGTH = 2000  # without its comment

USAGE = {
    "Alias": "Alias NEW PARTICLE",
    "BlattWeisskopf": "BlattWeisskopf PARTICLE RADIUS",
    "CDecay": "CDecay PARTICLE",
    "ChangeMassMax": "ChangeMassMax PARTICLE MASS",
    "ChangeMassMin": "ChangeMassMin PARTICLE MASS",
    "ChargeConj": "ChargeConj ALIAS ANTI-ALIAS",
    "CopyDecay": "CopyDecay NEW OLD",
    "Decay": "Decay PARTICLE",
    "Define": "Define NAME NUMBER",
    "IncludeBirthFactor": "IncludeBirthFactor PARTICLE yes|no",
    "IncludeDecayFactor": "IncludeDecayFactor PARTICLE yes|no",
    "LSFLAT": "LSFLAT PARTICLE",
    "LSNONRELBW": "LSNONRELBW PARTICLE",
    "ModelAlias": "ModelAlias NAME MODEL ARGUMENTS;",
    "Particle": "Particle PARTICLE MASS [WIDTH]",
    "SetLineshapePW": "SetLineshapePW PARTICLE DAUGHTER DAUGHTER L",
}
_KEYWORDS = [*USAGE, "End", "Enddecay", "yesPhotos", "noPhotos", "normalPhotos"]


class Line(NamedTuple):
    words: list[str]
    where: str  # "file:line"


class Statement(NamedTuple):
    keyword: str
    words: list[str]  # those after the keyword
    where: str
    channels: list[Line]  # of a Decay block


def mistake(where: str, message: str) -> InputError:
    return InputError(f"{where}: {message}")


@functools.cache
def _parser() -> lark.Lark:
    def build() -> bytes:
        grammar = decaylanguage_file("decfile.lark").read_text(encoding="utf-8")
        lark.Lark(grammar + _AMENDMENTS, parser="lalr", keep_all_tokens=True).save(saved := io.BytesIO())
        return saved.getvalue()

    return lark.Lark.load(io.BytesIO(stored(("parser", lark.__version__), build)))


def _words(token: str) -> list[str]:
    token = re.sub(r"\((\d)\)(?=\(\d{4}\))", r"_\1", token)  # EvtGen's f(0)(1710) is our f_0(1710)
    for theirs, ours in _OTHER_NAMES.items():
        token = token.replace(theirs, ours)
    return re.sub(r";|,(?!\d)", " ", token).split()  # a decimal comma stays, and is refused later


def _first_word(line: str) -> str:
    return next(iter(line.replace(";", " ").split()), "")


def _stray_word(line: str, column: int) -> str | None:
    """What to say if the parser gave up at a word that follows a whole channel or statement."""
    before, rest = line[:column].strip(), line[column:].split()
    is_channel = len(rest) > 2 and re.match(r"[-+.\d]", rest[0])  # a second one, without its ';'
    if not (before and rest) or is_channel or rest[0] in _KEYWORDS:
        return None
    if before.endswith((";", "Enddecay")):
        return f"stray '{rest[0][:40]}' after '{before[-40:]}'. Remove it, or put '#' before it."
    if usage := USAGE.get(_first_word(line)):
        return f"cannot read '{rest[0][:40]}' in this statement. Its form is '{usage}'."
    return None


def _explain(error: lark.UnexpectedInput, lines: list[str], name: str) -> InputError:
    """Say what is wrong at the place where the parser gave up."""
    number = error.line if error.line > 0 else len(lines)
    first = _first_word(lines[number - 1])
    where = f"{name}:{number}"
    if error.line > 0 and (stray := _stray_word(lines[number - 1], error.column - 1)):
        return mistake(where, stray)
    starts = [(n, _first_word(line)) for n, line in enumerate(lines[:number], 1)]
    at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
    blocks = [(n, word) for n, word in starts if word in ("Decay", "Enddecay") and (n < number or at_end)]
    if blocks and blocks[-1][1] == "Decay":
        if at_end or first in USAGE:
            return mistake(f"{name}:{blocks[-1][0]}", "this Decay block is never closed. Add 'Enddecay'.")
        first = _first_word(lines[number - 1][max(error.column - 1, 0) :]) or first
        if re.match(r"[-+.\d]", first):
            return mistake(where, f"the channel that starts with '{first[:40]}' has no ';' after its model.")
        hint = did_you_mean(first, ["Enddecay"])
        return mistake(where, f"expected a branching fraction or 'Enddecay', not '{first[:40]}'.{hint}")
    if first in USAGE:
        return mistake(where, f"cannot read this statement. Its form is '{USAGE[first]}'.")
    if first == "Enddecay" or re.match(r"[-+.\d]", first):
        return mistake(where, "this line belongs in a block. Put 'Decay PARTICLE' before it.")
    if first == "RemoveDecay":
        return mistake(where, "RemoveDecay is not supported. Write a Decay block with the channels to keep.")
    hint = did_you_mean(first, _KEYWORDS) or " Comments start with '#'."
    return mistake(where, f"unknown statement '{first[:40]}'.{hint}")


def _check_line(line: str, where: str) -> None:
    if line.startswith(("/*", "//")):
        raise mistake(where, "a C comment. In a decay file, start each comment line with '#'.")
    if len(line) > MAX_LINE_LENGTH:
        raise mistake(where, f"this line has more than {MAX_LINE_LENGTH} characters. Is this a decay file?")
    if odd := next((c for c in line if not c.isprintable() or c == "\N{REPLACEMENT CHARACTER}"), None):
        raise mistake(
            where, f"a character that is not UTF-8 text, {odd!a}, stands outside a comment. Retype it."
        )


def parse(text: str, name: str) -> tuple[list[Statement], list[str]]:
    """The statements up to `End`, in order, and notices. `name` is for messages."""
    lines = [" ".join(line.partition("#")[0].split()) for line in text.split("\n")]
    end = next((index for index, line in enumerate(lines) if _first_word(line) == "End"), len(lines))
    if sum(max(line.count(";"), 1) for line in lines if line) > MAX_STATEMENTS:
        raise InputError(
            f"{name} has more than {MAX_STATEMENTS:,} statements and channels, which is the limit."
        )
    if not any(lines):
        raise InputError(f"{name} has no statements. For generic events, ask for 'generic'.")
    notices = []
    if any(line not in ("", "End") for line in lines[end + 1 :]):
        notices.append(f"{name}:{end + 1}: what follows this 'End' is not read, as in EvtGen.")
    lines = [*lines[:end], ""]
    for number, line in enumerate(lines, 1):
        _check_line(line, f"{name}:{number}")
    try:
        tree = _parser().parse("\n".join(lines))
    except lark.UnexpectedInput as error:
        raise _explain(error, lines, name) from None
    statements = []
    for node in tree.children:
        if isinstance(node, lark.Tree) and node.data != "nothing":
            keyword, *tokens = (t for t in node.scan_values(bool) if t.type != "_NEWLINE")
            channels = [Line(_words(t), f"{name}:{t.line}") for t in tokens if t.type == "CHANNEL"]
            words = [word for t in tokens if t.type not in ("CHANNEL", "ENDDECAY") for word in _words(t)]
            statements.append(Statement(str(keyword), words, f"{name}:{keyword.line}", channels))
    return statements, notices
