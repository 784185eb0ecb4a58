import sys

import awkward as ak
import numpy as np
import pytest
from distributed import Client
from samples import assert_same_events
from scipy import stats

import y4s
from y4s.gen.mixture import Mixture, cross_sections, events_before
from y4s.settings import load_settings

pytestmark = pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")

# So loose that every source gives many candidates.
LOOSE = """signal = "B0"
[window]
mbc = [1.0, 5.3]
delta_e = [-4.0, 1.0]
[B0]
decays = ["K+ pi-"]
["K+"]
min_p_cms = 1.0
["pi+"]
min_p_cms = 1.0
"""
LUMINOSITY, N_EVENTS = 0.001, 4640


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    (path := tmp_path_factory.mktemp("selection") / "loose.toml").write_text(LOOSE)
    return path


@pytest.fixture(scope="module")
def data(loose, tmp_path_factory):
    return y4s.experiment(loose, LUMINOSITY, tmp_path_factory.mktemp("data"), seed=1, threads=1)


@pytest.fixture(scope="module")
def rows(data):
    return y4s.read(data)


def test_the_sources_come_in_the_ratio_of_their_cross_sections():
    counts = events_before(46_400_000, 1, cross_sections())
    assert counts == pytest.approx({"generic": 11e6, "ccbar": 13.3e6, "uds": 22.1e6}, rel=2e-4)
    assert list(events_before(10, 1, cross_sections({"uds": 0}))) == ["generic", "ccbar"]


def test_the_mixture_holds_each_source_whole_and_in_a_random_order():
    settings, first = load_settings(), 19_000  # across the end of a period
    particles, truth = Mixture(cross_sections(), settings.beams, settings.gen).generate(1, first, 2000)
    source = np.select([truth["quark"] == 0, truth["quark"] == 4], [0, 1], 2)
    before, after = (events_before(event, 1, cross_sections()) for event in (first, first + 2000))
    assert np.bincount(source).tolist() == [after[name] - before[name] for name in after]
    heads = particles.rows[particles.offsets[:-1]]
    assert np.array_equal(heads["pdg"] == 300553, source == 0)
    assert np.array_equal(np.isfinite(truth["dt_true"]), source == 0)
    assert len(np.unique(heads["z"])) == 2000  # no two events share their random numbers

    def independence(first, second):
        return stats.chi2_contingency(stats.contingency.crosstab(first, second).count).pvalue

    place = np.arange(2000)
    for clue in place // 200, place % 10, np.roll(source, 1):
        assert independence(source, clue) > 0.001
    assert independence(np.sort(source), place // 200) < 1e-10


def test_each_source_gives_as_many_candidates_as_it_does_alone(data, rows, loose):
    assert sum(data.events.values()) == sum(y4s.info(data).outcomes.values()) == N_EVENTS
    labels = {"generic": rows.source <= 3, "ccbar": rows.source == 4, "uds": rows.source == 5}
    for name, count in data.events.items():
        alone, mixed = y4s.generate(name, count, reconstruct=loose, seed=2), rows[labels[name]]
        assert len(mixed) > 200
        assert abs(len(mixed) - len(alone)) < 4 * np.sqrt(len(mixed) + len(alone))
        assert stats.ks_2samp(mixed.r2.to_numpy(), alone.r2.to_numpy()).pvalue > 0.001
        assert mixed.type.content == alone.type.content


def test_only_the_truth_tells_the_source(rows):
    assert ak.all(np.diff(rows.event) > 0) and "weight" not in rows.fields
    pairs, continuum = rows[rows.selected & (rows.source <= 3)], rows[rows.selected & (rows.source > 3)]
    assert stats.ks_2samp(pairs.event.to_numpy(), continuum.event.to_numpy()).pvalue > 0.001
    for name in "dt", "dt_err", "q", "r", "w", "dw":
        assert np.isfinite(continuum[name].to_numpy()).all()
    assert ak.all(np.isnan(continuum.dt_true) & (continuum.sig.mc == -1) & (continuum.sig.mode == -1))


def test_threads_shards_and_other_selections_change_no_bit(rows, loose, tmp_path):
    options = {"seed": 1, "threads": 2, "shard_size": 1700, "format": "parquet"}
    made = y4s.experiment(["jpsi-ks", loose], LUMINOSITY, tmp_path, **options)
    assert_same_events(y4s.read(tmp_path / "loose"), rows)
    assert len(y4s.read(tmp_path / "jpsi-ks")) == 0
    assert sum(made.samples["jpsi-ks"].outcomes.values()) == N_EVENTS
    with pytest.raises(y4s.InputError, match="the selections jpsi-ks, loose"):
        y4s.read(tmp_path)


def test_a_rerun_makes_only_what_is_missing_and_may_add_a_selection(rows, loose, tmp_path):
    y4s.experiment(loose, LUMINOSITY, tmp_path, seed=1, shard_size=2000)
    first, _, last = sorted(tmp_path.glob("loose/*.root"))
    untouched = first.stat().st_mtime_ns
    last.unlink()
    with pytest.raises(y4s.InputError, match="1 of its 3 shards are missing"):
        y4s.read(tmp_path)
    with Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        made = y4s.experiment([loose, "d-pi"], LUMINOSITY, tmp_path, shard_size=2000, client=client)
    assert [sample.new_events for sample in made.samples.values()] == [640, N_EVENTS]
    assert made.seed == 1 and first.stat().st_mtime_ns == untouched
    assert_same_events(y4s.read(tmp_path / "loose"), rows)


def test_other_events_do_not_join_a_data_set(data, loose):
    with pytest.raises(y4s.InputError, match="n_events is 9280, not 4640"):
        y4s.experiment(loose, 2 * LUMINOSITY, data.folder)
    with pytest.raises(y4s.InputError, match=r"holds other events.*seed is 2"):
        y4s.experiment("d-pi", LUMINOSITY, data.folder, seed=2, force=True)
    assert [path.name for path in data.folder.iterdir()] == ["loose"]
    assert y4s.info(data).rows


def test_an_event_of_a_data_set_can_be_shown(data, rows):
    stored = rows[rows.source == y4s.Source.CCBAR][0]
    assert y4s.event_display(data.folder, stored.event).event.mc[0].pdg == 10022


def test_the_command(run_y4s, tmp_path):
    pairs_only = "--cross-section", "ccbar=0", "--cross-section", "uds=0"
    status, out, _ = run_y4s("experiment", "d-pi", "--luminosity", 1e-3, "-o", tmp_path / "d", *pairs_only)
    assert status == 0 and "1,100 generic events" in out
    assert "0.001 /fb" in run_y4s("info", tmp_path / "d")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("jpsi-ks --luminosity 0", "above 0"),
        ("jpsi-ks --luminosity nan", "above 0"),
        ("jpsi-ks --luminosity 1e-9", "holds no event"),
        ("jpsi-ks --luminosity 1e9", "at most"),
        ("jpsi-ks --luminosity 1e5", "shards"),
        ("jpsi-ks jpsiks --luminosity 1", "Did you mean 'jpsi-ks'"),
        ("jpsi-ks jpsi-ks --luminosity 1", "share a folder"),
        ("generic --luminosity 1", "no signal"),
        ("jpsi-ks --luminosity 1 --cross-section ud=1", "Did you mean 'uds'"),
        ("jpsi-ks --luminosity 1 --cross-section uds=-1", "from 0"),
        ("jpsi-ks --luminosity 1 --cross-section uds", "SOURCE=NB"),
        ("jpsi-ks --luminosity 1 --cross-section generic=0", "needs B pairs"),
    ],
)
def test_a_mistake_makes_no_folder(run_y4s, tmp_path, arguments, message):
    status, _, err = run_y4s("experiment", *arguments.split(), "-o", tmp_path / "data")
    assert status == 2 and message in err
    assert not any(tmp_path.iterdir())


def test_without_pythia_nothing_starts(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pythia8mc", None)
    with pytest.raises(y4s.InputError, match="pip install"):
        y4s.experiment("jpsi-ks", 1, tmp_path / "data")
    assert not any(tmp_path.iterdir())
