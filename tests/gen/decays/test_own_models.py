"""A user's decorated function as a decay model. The first models are those of the manual."""

import cmath
import re
from pathlib import Path

import awkward as ak
import numba
import numpy as np
import pytest
import vector
from decay_chains import helicity_angles, p_value, seen_from
from scipy import stats

import y4s
from y4s.gen.decays.models.own.definition import load_models
from y4s.gen.files.opening import decay_source

MANUAL = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[3] / "docs/own-models.md").read_text(), re.S
)
DLNU = "D- e+ nu_e"


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    (path := tmp_path_factory.mktemp("models") / "my_models.py").write_text("\n\n".join(MANUAL))
    return path


def decay(folder, line, rest="", mixing="VSS", name="my.dec"):
    """Only the particles that get a block decay, so that the table is small."""
    (folder / "master.dec").write_text("Define dm 0.507e12\nDefine beta 0.39\nEnd\n")
    pair = "B0sig anti-B0sig B0 anti-B0" if "BMIX" in mixing else "B0sig anti-B0"
    (folder / name).write_text(
        "Alias B0sig B0\nAlias anti-B0sig anti-B0\nChargeConj B0sig anti-B0sig\n"
        f"Decay Upsilon(4S)\n1 {pair} {mixing};\nEnddecay\n"
        "Decay B0\n1 p+ anti-p- PHSP;\nEnddecay\nCDecay anti-B0\n"
        f"Decay B0sig\n1 {line};\nEnddecay\nCDecay anti-B0sig\n{rest}\nEnd\n"
    )
    return folder / name


def options(path):
    return {"settings": {"gen.master_table": str(path.with_name("master.dec")), "gen.fsr": False}}


def generate(path, n, models=None, **more):
    return y4s.generate(path, n, **{"seed": 1, "stage": "gen", "models": models} | options(path) | more)


def momenta(events, *codes):
    """Of the signal B, and of its descendants with these codes. All events have one layout."""
    mc = events.mc
    places = [1, *(int(ak.argmax(abs(mc.pdg[0]) == code)) for code in codes)]
    return [
        vector.array({k: mc[k][:, i].to_numpy().astype(float) for k in ("e", "px", "py", "pz")})
        for i in places
    ]


pytestmark = pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")


def test_the_manuals_model_is_short_and_matches_the_built_in_one(tmp_path, manual):
    def plot(line):
        b, meson, lepton = momenta(generate(decay(tmp_path, f"{DLNU} {line}"), 40_000, manual), 411, 11)
        energies = [b.dot(each) / b.mass for each in (meson, lepton)]
        return np.histogram2d(*energies, 8, [(1.86, 2.98), (0, 2.32)])[0].ravel()

    def p(one, other):
        return stats.chi2_contingency([each[one + other > 20] for each in (one, other)]).pvalue

    built_in = plot("HQET 1.2")
    assert len(MANUAL[0].splitlines()) < 20
    assert p(plot("MY_DLNU 1.2"), built_in) > 1e-3 and p(plot("MY_DLNU 1.1"), built_in) < 1e-5


def test_two_body_amplitudes_interfere_in_the_later_decays(tmp_path, manual):
    below = "Decay D*-\n1 anti-D0 pi- VSS;\nEnddecay\nDecay K*+\n1 K+ pi0 VSS;\nEnddecay"
    events = generate(decay(tmp_path, "D*- K*+ MY_TWO_VECTORS 0.6 0.7 0.4", below), 20_000, manual)
    angles = helicity_angles(*momenta(events, 413, 421, 323, 321))

    def density(c1, c2, chi, minus):
        transverse = (0.6 * np.exp(1j * chi) + minus * np.exp(-1j * chi)) * np.sqrt((1 - c1**2) * (1 - c2**2))
        return np.abs(0.7 * c1 * c2 + transverse / 2) ** 2

    ranges = [(-1, 1), (-1, 1), (-np.pi, np.pi)]
    built_in = generate(decay(tmp_path, "D*- K*+ SVV_HELAMP 0.6 0 0.7 0 0.4 1.5707963", below), 20_000)
    for each in angles, helicity_angles(*momenta(built_in, 413, 421, 323, 321)):
        assert p_value(each, ranges, lambda *x: density(*x, 0.4j), bins=6) > 1e-3
    assert p_value(angles, ranges, lambda *x: density(*x, -0.4j), bins=6) < 1e-6


@y4s.decay_model(amplitudes=True)
def along_a_skew_axis(p, args):
    """ε*·k for the vector, which is the last of four daughters; k is fixed by the first two."""
    z = p[3, 1:] / np.sqrt(np.sum(p[3, 1:] ** 2))
    y = np.cross(np.array([0.0, 0.0, 1.0]), z)
    y /= np.sqrt(np.sum(y**2))
    x, k = np.cross(y, z), np.array([0.0, 1.0, 1.0])
    along_x, along_y = np.sum(k * x), np.sum(k * y)
    return -(along_x - 1j * along_y) / 2**0.5, np.sum(k * z), (along_x + 1j * along_y) / 2**0.5


@pytest.mark.parametrize(("b", "sign"), [("B0sig anti-B0", 1), ("anti-B0sig B0", -1)])
def test_a_polarisation_follows_the_amplitudes_and_cdecay_mirrors_it(tmp_path, b, sign):
    below = "Decay K*0\n1 K+ pi- VSS;\nEnddecay\nCDecay anti-K*0"
    path = decay(tmp_path, "pi0 eta eta' K*0 ALONG_A_SKEW_AXIS", below)
    path.write_text(path.read_text().replace("1 B0sig anti-B0 VSS", f"1 {b} VSS"))
    parent, first, second, resonance, kaon = momenta(
        generate(path, 8000, along_a_skew_axis), 111, 221, 313, 321
    )
    z = seen_from(parent, first)
    y, decay_axis = z.cross(seen_from(parent, second)).unit(), seen_from(parent, resonance, kaon)
    for handedness, fits in (sign, True), (-sign, False):
        cosine = decay_axis.dot((z + handedness * y).unit())
        assert (p_value([cosine], [(-1, 1)], lambda c: c * c) > 1e-3) == fits


@y4s.decay_model(amplitudes=True)
def along_x(p, args):
    """The first daughter, a vector, is polarised in the plane of the leptons."""
    values = np.zeros((3, 2, 2))
    values[0, 0, 0], values[2, 0, 0] = -1, 1
    return values


def test_radiation_keeps_the_plane_of_a_polarisation(tmp_path):
    path = decay(tmp_path, "K*0 e+ e- PHOTOS ALONG_X", "Decay K*0\n1 K+ pi- VSS;\nEnddecay")
    mc = y4s.generate(
        path,
        4000,
        seed=1,
        stage="gen",
        models=along_x,
        settings=options(path)["settings"] | {"gen.fsr": True},
    ).mc
    mc = mc[ak.any(mc.pdg == 22, axis=1)]
    b, resonance, kaon, lepton = (
        vector.array({k: rows[k].to_numpy().astype(float) for k in ("e", "px", "py", "pz")})
        for rows in (mc[:, 1], *(mc[mc.pdg == code][:, 0] for code in (313, 321, -11)))
    )
    normal = seen_from(b, resonance).cross(seen_from(b, lepton)).unit()
    assert (
        len(mc) > 500 and (seen_from(b, resonance, kaon).dot(normal) ** 2).mean() < 0.25
    )  # 1/5; 2/5 if lost


def test_a_cut_that_closes_some_masses_does_not_stall_the_run(tmp_path):
    model = y4s.decay_model("CUT")(lambda p, args: (p[1, 0] + p[2, 0]) > 4.3)
    b, resonance = momenta(generate(decay(tmp_path, "K*0 mu+ mu- CUT"), 1000, model), 313)
    assert resonance.mass.max() < b.mass.max() - 4.3


def test_an_edited_file_or_default_is_another_model(tmp_path):
    def source(text):
        (tmp_path / "m.py").write_text(
            f"import y4s\n{text}\n@y4s.decay_model\ndef f(p, args):\n    return g()\n"
        )
        return load_models(tmp_path / "m.py")[0].source

    texts = [f"M = {m}\ndef g(m=M):\n    return m" for m in (0.7, 1.4)]
    assert source(texts[0]) != source(texts[1])


def test_compiled_helpers_closures_and_other_models_are_followed(tmp_path):
    def scaling(factor):
        return lambda x: factor * x

    def least_energy(model):
        b, meson = momenta(generate(decay(tmp_path, f"{DLNU} CUT"), 500, model), 411)
        return (b.dot(meson) / b.mass).min()

    scalar, vectorised = numba.njit(lambda x: x > least), numba.vectorize(lambda x: x > least - 1)
    inner = y4s.decay_model("INNER")(lambda p, args: scalar(p[0, 0]) * vectorised(p[:, 0] - 1)[0])
    for least in 2.8, 2.0:
        assert least_energy(y4s.decay_model("CUT")(lambda p, args: inner(p, args))) == pytest.approx(
            least, abs=0.03
        )
    model = y4s.decay_model("CUT")(lambda p, args: p[0, 0] > a(b(c(2.0))))
    for middle in 1.0, 1.15:
        a, b, c = scaling(1.0), scaling(middle), scaling(1.15)
        assert least_energy(model) == pytest.approx(2.3 * middle, abs=0.03)


def test_a_model_that_may_return_nothing_is_refused():
    def no_else(p, args):  # noqa: RET503
        if p[0, 0] > 1:
            return 1.0

    with pytest.raises(y4s.InputError, match=r"(?s)NO_ELSE does not compile.*without returning a number"):
        load_models(y4s.decay_model(no_else))


def test_a_model_that_a_broad_daughters_mass_would_change_is_an_approximation(tmp_path):
    @y4s.decay_model("BY_MASS", time_dependent=True)
    def by_mass(p, args):
        return 1.0 + 0j, np.exp(1j * (1.0 + args[1] * (p[0, 0] ** 2 - p[0, 3] ** 2)))

    def refusal(line, model, mixing):
        path = decay(tmp_path, line, mixing=mixing)
        return y4s.check(path, models=model, **options(path)).refusal

    assert "pole masses" in refusal("rho0 K_S0 BY_MASS dm 1", by_mass, "VSS_BMIX dm")
    assert refusal("rho0 K_S0 BY_MASS dm 0", by_mass, "VSS_BMIX dm") is None
    assert "line shape" in refusal("rho- pi+ W", y4s.decay_model("W")(lambda p, args: p[0, 3]), "VSS")


def test_a_sample_of_an_own_model_is_fitted_without_it(tmp_path, manual, run_y4s):
    text = re.sub(r"SSD_CP[^;]*;", "MY_CP dm beta;  # not MY_CP 1", decay_source("jpsi-ks").text)
    (path := tmp_path / "own.dec").write_text(text)
    y4s.produce(path, 5000, sample := tmp_path / "own.root", models=manual, seed=1)
    result = y4s.fit("cp", sample)
    assert result.inputs["resolution"] == "belle-svd1-jpsi-ks"
    assert result.values["S"] == pytest.approx(0.703, abs=3 * result.errors["S"])
    assert "MY_CP" in run_y4s("info", sample)[1].partition("Decay file")[0]
    for command in ("toys", "cp", "--toys", 2, "--decay"), ("tagger", "evaluate", "-n", 3000):
        status, _, error = run_y4s(*command, path, "--models", manual)
        assert status == 0, error


def asymmetry(events):
    """An estimate of S, and its error."""
    wave, q = np.sin(0.507 * events.dt_true.to_numpy()), np.sign(events.tag.pdg.to_numpy())
    return (q * wave).sum() / (wave**2).sum(), 1 / np.sqrt((wave**2).sum())


def test_the_manuals_time_dependent_model_gives_sin_2_beta(tmp_path, manual):
    path = decay(tmp_path, "K_S0 pi0 MY_CP dm beta", mixing="VSS_BMIX dm")
    events = generate(path, 20_000, manual)
    s, error = asymmetry(events)
    assert y4s.describe(events)["generated"]["S"] == pytest.approx(np.sin(0.78))
    assert abs(s - np.sin(0.78)) < 3.5 * error


@y4s.decay_model(time_dependent=True)
def by_halves(p, args):
    """S is 1 where the first pion is the faster, with four times the rate, and −0.5 elsewhere."""
    return (2 + 0j, 2j) if p[1, 0] > p[2, 0] else (1 + 0j, cmath.exp(-1j * np.pi / 6))


def test_each_point_has_its_own_asymmetry(tmp_path):
    events = generate(decay(tmp_path, "K_S0 pi+ pi- BY_HALVES dm", mixing="VSS_BMIX dm"), 20_000, by_halves)
    (b,), pions = momenta(events), events.mc[abs(events.mc.pdg) == 211]
    excess = {k: ak.sum(pions[k] * np.sign(pions.pdg), axis=1).to_numpy() for k in ("e", "px", "py", "pz")}
    faster = b.dot(vector.array(excess)) > 0
    assert stats.binomtest(faster.sum(), len(faster), 0.8).pvalue > 1e-3
    for half, expected in (faster, 1.0), (~faster, -0.5):
        s, error = asymmetry(events[half])
        assert abs(s - expected) < 3.5 * error
    assert y4s.describe(events)["generated"]["S"] == pytest.approx(0.7, abs=0.003)


@y4s.decay_model("BAD")
def faulty(p, args):
    if args[0] == 0:
        return np.sqrt(2.0 - p[0, 0]) + 0j
    if args[0] == 1:
        return 2.0 - p[0, 0] + 0j
    if args[0] == 2:
        return p[3, 0] + 0j
    if args[0] == 3:
        return 1j * p[0, 0]
    if args[0] == 4:
        return 0j
    if args[0] == 5:
        return 1 / (p[0, 0] - 2.5) ** 2 + 0j
    if args[0] == 7:
        return np.random.random() + 0j  # noqa: NPY002
    if args[0] == 8:
        args[1] += 1
    is_rare = abs(p[0, 0] - 2.5) < 1e-6  # the search does not find this strip, but many events do
    return complex(args[1] if is_rare else 1.0)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("BAD 0", r"my.dec:\d+: .*model BAD returned NaN.* at p = \[\[2\."),
        ("BAD 1", "model BAD returned a negative weight"),
        ("BAD 2", "model BAD raised an exception"),
        ("BAD 3", "complex number in place of a weight"),
        ("BAD 4", "model BAD is zero"),
        ("BAD 5", "maximum of the model BAD is over"),
        ("BAD 7", "model BAD gives two results for one point"),
        ("BAD 8 1", "model BAD writes into `args`"),
        ("MY_DLNU", "MY_DLNU takes 1 arguments, not 0"),
        ("MY_TWO_VECTORS 1 1 1", "takes 2 daughters"),
        ("MY_CP dm beta", "CDecay cannot give the amplitudes of MY_CP"),
        ("MY_DLMU 1", "no model MY_DLMU.*written in Python"),
    ],
)
def test_a_faulty_model_is_named_before_any_event(tmp_path, manual, line, words):
    path = decay(tmp_path, f"{DLNU} {line}")
    with pytest.raises(y4s.InputError, match=words):
        y4s.check(path, models=[faulty, manual], **options(path))


@pytest.mark.parametrize(("value", "words"), [(-1, "model BAD returned a negative"), (1e4, "BAD has a peak")])
def test_a_fault_that_only_the_events_find_stops_the_run(tmp_path, value, words):
    path, model = (
        decay(tmp_path, f"{DLNU} BAD 6 {value}"),
        y4s.decay_model("BAD", search_points=1)(faulty.function),
    )
    y4s.check(path, models=model, **options(path))
    with pytest.raises(y4s.InputError, match=words):
        for _ in y4s.iterate(path, 1e7, seed=1, stage="gen", models=model, threads=1, **options(path)):
            pass


def test_wrong_models_are_refused(tmp_path):
    path = decay(tmp_path, "D*- rho+ WRONG")
    (tmp_path / "slip.py").write_text("import y4s\n\nnumpy.pi\n")
    for models, words in [
        (y4s.decay_model("WRONG")(lambda p, args: eval(p)), "(?s)model WRONG does not compile.*eval"),
        (y4s.decay_model("WRONG", amplitudes=True)(lambda p, args: (1, 2j)), "returned 2 numbers where .* 3"),
        (y4s.decay_model("PHSP")(faulty.function), "PHSP needs another name"),
        (faulty.function, "function with @y4s.decay_model"),
        (tmp_path / "slip.py", "slip.py:3: NameError"),
        (tmp_path / "none.py", "no file of models"),
    ]:
        with pytest.raises(y4s.InputError, match=words):
            y4s.check(path, models=models, **options(path))


def test_a_changed_global_changes_the_events_and_the_record(tmp_path):
    path, found = decay(tmp_path, f"{DLNU} CUT"), {}
    model = y4s.decay_model("CUT")(lambda p, args: p[0, 0] > least)
    for least in 2.0, 2.8:
        events = generate(path, 500, model)
        b, meson = momenta(events, 411)
        found[least] = (b.dot(meson) / b.mass).min()
        assert f"least = {least}\n" in y4s.describe(events)["settings"]["gen"]["models"][0]["source"]
    assert found == pytest.approx({2.0: 2.0, 2.8: 2.8}, abs=0.03)


def test_the_command_line_runs_a_model_but_reading_its_sample_does_not(tmp_path, manual, run_y4s):
    path, mark = decay(tmp_path, f"{DLNU} MY_DLNU 1.2"), tmp_path / "ran"
    (tmp_path / "m.py").write_text(f"{MANUAL[0]}\nopen({str(mark)!r}, 'w').close()\n")
    given = [path, "--models", tmp_path / "m.py", "--set", f"gen.master_table={tmp_path / 'master.dec'}"]
    status, printed, _ = run_y4s("check", *given)
    assert status == 0 and "[MY_DLNU 1.2]" in printed
    run = "--set", "gen.fsr=false", "-n", 50, "--seed", 1, "--stage", "gen", "-o", tmp_path / "a.root"
    assert run_y4s("generate", *given, *run)[0] == 0
    mark.unlink()
    events = y4s.read(tmp_path / "a.root")
    assert ak.array_equal(events.mc.e, generate(path, 50, manual, threads=2).mc.e)
    (stored,) = y4s.describe(events)["settings"]["gen"]["models"]
    assert all(line in stored["source"] for line in MANUAL[0].splitlines()[1:])

    stored["source"] = f"open({str(mark)!r}, 'w')"
    with pytest.raises(y4s.InputError, match="never runs the text"):
        y4s.generate(path, 1, stage="gen", settings=options(path)["settings"] | {"gen.models": [stored]})
    assert not mark.exists()


def test_dask_workers_get_the_model_with_the_job(tmp_path):
    distributed = pytest.importorskip("distributed")
    path = decay(tmp_path, f"{DLNU} MY_DLNU 1.2")
    helper, function = MANUAL[0].split("@y4s")
    (tmp_path / "my_helpers.py").write_text(helper)
    (tmp_path / "m.py").write_text(f"import y4s\nfrom my_helpers import dot\n@y4s{function}")
    cluster = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**cluster) as local, distributed.Client(local) as client:
        more = {"seed": 1, "stage": "gen", "models": tmp_path / "m.py", "shard_size": 30, "client": client}
        y4s.produce(path, 60, tmp_path / "shards", **more, **options(path))
    assert ak.array_equal(y4s.read(tmp_path / "shards").mc.e, generate(path, 60, tmp_path / "m.py").mc.e)
