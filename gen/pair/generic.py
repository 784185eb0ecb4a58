"""The master table's own B decays. They are checked and compiled once, for every file on top of it."""

from y4s.core.errors import InputError
from y4s.gen.decays.compiler import compile_table
from y4s.gen.files.checks import Finding, Survey
from y4s.gen.files.cp_models import with_conjugate_states, with_isobars
from y4s.gen.files.opening import Master
from y4s.gen.files.reader import Reader, read_master
from y4s.gen.table_cache import Arrays, shared

_MESONS = ["B0", "anti-B0", "B+", "B-"]


def expand_cp_models(reader: Reader, mesons: list[str]) -> None:
    table = reader.table
    for name in mesons:
        lines = table[name].channels
        if reader.is_own(name):  # the master table's BTO3PI_CP line is too rare to pay for its waves
            lines = [with_isobars(table, line) for line in lines]
        table[name].channels = with_conjugate_states(table, lines, reader.conjugate)


def _survey(master: Master, mesons: list[str]) -> Survey:
    reader = read_master(master).continued("no file", master.settings)
    reader.finish()
    expand_cp_models(reader, mesons)
    return Survey(reader, mesons)


def generic_findings(master: Master) -> dict[str, Finding]:
    """Empty if the table has a mistake, which counts only if the events of the user's file can reach it."""

    def build() -> dict[str, Finding]:
        try:
            return _survey(master, _MESONS).findings
        except InputError:
            return {}

    return shared(("generic findings", master.key), build)


def generic_tables(master: Master) -> Arrays:
    """Likewise."""
    try:
        survey = _survey(master, _MESONS)
        # All that has a finding, also what only a closed channel leads to: a user's file may reach it.
        return compile_table(survey.checked_table(), [*_MESONS, *survey.order])
    except InputError:
        return {}
