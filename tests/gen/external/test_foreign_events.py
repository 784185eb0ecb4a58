"""HepMC files as other generators write them. Most are our own events, written again in another's way."""

from pathlib import Path

import awkward as ak
import numpy as np
import pyhepmc
import pytest
import pythia8mc
from samples import assert_same_events

import y4s
from y4s.core.constants import C_LIGHT
from y4s.core.records import PARTICLE, SIGNAL, Jagged
from y4s.gen.external.flavour import told_by_daughters

pytestmark = pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")
N = 1000


def records_of(events):
    """Each event as plain arrays, in GeV and mm."""
    counts, flat = ak.num(events.mc).to_numpy(), ak.flatten(events.mc)
    mc = {name: flat[name].to_numpy() for name in flat.fields}
    mc |= {axis: 10 * mc[axis] for axis in "xyz"} | {"t": 10 * C_LIGHT * mc["t"]}
    mc["m"] = np.sqrt(np.maximum(mc["e"] ** 2 - mc["px"] ** 2 - mc["py"] ** 2 - mc["pz"] ** 2, 0))
    mc["m"][np.isin(abs(mc["pdg"]), (12, 14, 16, 22))] = 0
    pieces = {name: np.split(values, np.cumsum(counts)[:-1]) for name, values in mc.items()}
    return [{name: pieces[name][i].copy() for name in mc} for i in range(len(counts))]


def write(path, records, weights=None, names=(), energy=1, length=1, units=("GEV", "MM"), **options):
    """`energy` and `length` scale the numbers, whatever the `units`."""
    run = pyhepmc.GenRunInfo()
    run.weight_names = list(names)
    with pyhepmc.open(path, "w", **options) as listing:
        for number, own in enumerate(records):
            event = pyhepmc.GenEvent(run, *(getattr(pyhepmc.Units, unit) for unit in units))
            momenta = (energy * own[name] for name in ("px", "py", "pz", "e", "m"))
            points, parents = (length * own[axis] for axis in "xyzt"), np.column_stack([own["mother"]] * 2)
            status = np.where(np.isin(np.arange(len(parents)), own["mother"]), 2, 1)
            event.from_hepevt(number, *momenta, own["pdg"], status, parents, None, *points, fortran=False)
            if weights is not None:
                event.weights = list(np.atleast_1d(weights[number]))
            listing.write(event)
    return path


def adopted(path, n_events, **options):
    return y4s.generate(path, n_events, **{"seed": 1, "stage": "gen"} | options)


def time_dependence(events):
    return y4s.describe(events)["generated"]["time_dependence"]


def departures(events):
    (group,) = time_dependence(events)["signal"]
    return set(group["departures"])


@pytest.fixture(scope="module")
def coherent():
    return y4s.generate("d-pi", N, seed=1, stage="gen")


@pytest.fixture(scope="module")
def few(coherent):
    return records_of(coherent[:60])


def foreign_event(number, tag_flight_mm):
    """At rest at the origin, in MeV and mm, with beams, an oscillation, a string, and the signal second."""

    def decay(mother, daughters, z=0.0):
        vertex = pyhepmc.GenVertex((0, 0, z, 0))
        for particle in mother:
            vertex.add_particle_in(particle)
        made = [pyhepmc.GenParticle(momentum, code, 1) for code, momentum in daughters]
        for particle in made:
            vertex.add_particle_out(particle)
        event.add_vertex(vertex)
        return made

    def along(mass, px, pz):
        return px, 0, pz, np.sqrt(mass**2 + px**2 + pz**2)

    event = pyhepmc.GenEvent(pyhepmc.Units.MEV, pyhepmc.Units.MM)
    event.event_number = number
    beams = [pyhepmc.GenParticle(along(0, 0, sign * 5290), sign * 11, 4) for sign in (1, -1)]
    upsilon = decay(beams, [(300553, along(10580, 0, 0))])
    tag, signal = decay(upsilon, [(511, along(5280, 0, 325)), (-511, along(5280, 0, -325))])
    mixed = decay([tag], [(-511, along(5280, 0, 325))], z=tag_flight_mm)
    quarks = decay(mixed, [(2, along(0, 2000, 0)), (-2, along(0, -2000, 0))])
    string = decay(quarks, [(92, along(4000, 0, 0))])
    decay(string, [(321, along(494, 900, 0)), (-211, along(140, -900, 0))] + [(22, along(0, 5, 0))] * number)
    decay([signal], [(211, along(140, 2600, -160)), (-211, along(140, -2600, -160))], z=-0.01)
    return event


@pytest.mark.parametrize("format", ["hepmc3", "hepmc2"])
def test_a_foreign_record_is_rebuilt(tmp_path, format):
    with pyhepmc.open(tmp_path / "f.hepmc", "w", format=format) as listing:
        for number in range(3):
            listing.write(foreign_event(number, tag_flight_mm=0.03))
    events = y4s.generate(tmp_path / "f.hepmc", 3, seed=1, keep="mc", settings={"input.signal": [211, -211]})
    assert events.mc.pdg[0].to_list() == [300553, -511, -511, 211, -211, 321, -211]
    assert events.mc.mother[0].to_list() == [-1, 0, 0, 1, 1, 2, 2]
    assert events.sig.flavour.to_list() == [0, 0, 0]
    c_beta_gamma = 0.299792458 * 325 / 5280  # mm/ps
    np.testing.assert_allclose(events.dt_true, (0.01 - 0.03) / c_beta_gamma, rtol=1e-6)
    radiative = y4s.generate(tmp_path / "f.hepmc", 3, stage="gen", settings={"input.signal": [321, -211, 22]})
    assert radiative.mc.pdg[1, 3:6].to_list() == [321, -211, 22]
    upsilon = events.mc.p4[:, 0]
    np.testing.assert_allclose(upsilon.p / upsilon.mass, 0.425, atol=1e-3)
    assert ak.all(events.mc.z[:, 0] != 0)


# Flavours and time dependence


@pytest.mark.parametrize(
    ("daughters", "flavour"),
    [
        ([-411, 211], 1),  # D− π+
        ([413, 13, -14], -1),  # D*+ μ− ν̄
        ([-211, -15, 16], 1),  # π− τ+ ν
        ([431, -211], 1),  # D_s+ π−, by b̄ → ū
        ([421, 313], 1),  # D0 K*0, too
        ([-431, 321], 1),
        ([-411, 431], 1),
        ([443, -313], -1),
        ([30343, 22], 1),  # X_sd γ
        ([-4122, 2212], 1),
        ([-3122, 2212, -211], 1),
        ([-413, -321, 310, 211, 211], 1),  # the K_S was a K0
        ([443, 310], 0),
        ([313, 310], 0),
        ([413, -411], 0),
        ([213, -211], 0),
        ([11, -11, 111], 0),
    ],
)
def test_daughters_tell_the_flavour(daughters, flavour):
    own_conjugates = 22, 111, 310, 443
    for sign in 1, -1:
        rows = np.zeros(3 + len(daughters), PARTICLE)
        rows["pdg"] = [
            300553,
            511,
            -511,
            *(code if code in own_conjugates else sign * code for code in daughters),
        ]
        rows["mother"][3:] = SIGNAL
        assert told_by_daughters(Jagged(rows, np.array([0, len(rows)])), SIGNAL) == sign * flavour


@pytest.fixture(scope="module")
def from_pythia():
    """Its records, and each B's code at decay. Only Pythia's own status says that a B has oscillated."""
    pythia = pythia8mc.Pythia("", False)
    channel = "300553:all = Upsilon4S void 3 0 0 10.58", "300553:oneChannel = 1 1 0 511 -511"
    for line in "Print:quiet = on", "ProcessLevel:all = off", *channel:
        assert pythia.readString(line)
    pythia.init()
    records, codes = [], []
    for _ in range(N):
        pythia.event.reset()
        pythia.event.append(300553, 1, 0, 0, 0, 0, 4.5, np.hypot(4.5, 10.58), 10.58)
        assert pythia.next()
        rows = [pythia.event[i] for i in range(1, pythia.event.size())]
        getters = {name: name for name in ("px", "py", "pz", "e", "m")} | {a: f"{a}Prod" for a in "xyzt"}
        own = {name: np.array([getattr(row, getter)() for row in rows]) for name, getter in getters.items()}
        records.append(
            own
            | {"pdg": np.array([p.id() for p in rows]), "mother": np.array([p.mother1() - 1 for p in rows])}
        )
        has_mixed = [rows[b.daughter1() - 1].statusAbs() in (92, 94) for b in rows[1:3]]
        codes.append(records[-1]["pdg"][1:3] * np.where(has_mixed, -1, 1))
    return records, np.array(codes)


def as_relabelled(record, codes):
    return record | {"pdg": np.r_[record["pdg"][0], codes, record["pdg"][3:]]}


def as_copies(record, born, at_decay):
    """A B that oscillates decays to its antiparticle, which decays at once."""
    record = {name: values.copy() for name, values in as_relabelled(record, born).items()}
    for b in 1 + np.flatnonzero(born != at_decay):
        is_child, new = record["mother"] == b, len(record["mother"])
        copy = {name: values[is_child.argmax() if name in "xyzt" else b] for name, values in record.items()}
        record["mother"][is_child] = new
        copy |= {"pdg": at_decay[b - 1], "mother": b}
        record = {name: np.append(values, copy[name]) for name, values in record.items()}
    return record


@pytest.mark.parametrize("way", ["kept codes", "copies", "relabelled"])
def test_independent_oscillations_are_found_however_written(from_pythia, tmp_path, way):
    records, codes = from_pythia
    if way == "copies":
        records = [as_copies(own, own["pdg"][1:3], pair) for own, pair in zip(records, codes, strict=True)]
    elif way == "relabelled":
        records = list(map(as_relabelled, records, codes))
    events = adopted(write(tmp_path / "a.hepmc", records), N)
    found = np.column_stack([events.sig.pdg.to_numpy(), events.tag.pdg.to_numpy()])
    assert np.mean(found != codes) <= (0.01 if way == "kept codes" else 0)  # 2% of the decays cannot tell
    assert events.mc.pdg[:, 1:3].to_list() == found.tolist()
    assert ak.all(events.sig.flavour * events.sig.pdg >= 0)
    assert departures(events) == {"incoherent"}


def test_pythias_pairs_give_a_lifetime_and_no_asymmetry(from_pythia, tmp_path):
    events = adopted(write(tmp_path / "a.hepmc", from_pythia[0]), N, stage="full")
    for kind in "mixing", "cp":
        with pytest.raises(y4s.InputError, match="oscillates alone"):
            y4s.fit(kind, events)
    result = y4s.fit("lifetime", events)
    assert result.values["tau_b0"] == pytest.approx(1.53, abs=3 * result.errors["tau_b0"])


def test_a_rare_signal_does_not_hide_how_the_file_mixes(from_pythia, tmp_path):
    records, codes = from_pythia
    channels = [own["pdg"][own["mother"] == 1] for own in records]
    unmixed = (i for i, own in enumerate(records) if np.array_equal(codes[i], own["pdg"][1:3]))
    rare = next(channels[i] for i in unmixed if len(channels[i]) == 2 and min(abs(channels[i])) > 400)
    events = adopted(write(tmp_path / "a.hepmc", records), N, settings={"input.signal": rare.tolist()})
    assert 0 < ak.sum(events.status == 0) < 40
    assert departures(events) == {"incoherent"}


def test_a_short_file_and_one_whose_neutral_pairs_come_last(from_pythia, tmp_path):
    records, codes = from_pythia
    generic = y4s.generate("generic", 450, seed=1, stage="gen")
    charged = records_of(generic[generic.sig.charge != 0])
    assert len(charged) > 200
    for before, count in ([], 12), (charged, 100):
        path = write(tmp_path / "a.hepmc", before + records[:count])
        events = adopted(path, count, first_event=len(before))
        assert np.sum(events.tag.pdg.to_numpy() != codes[:count, 1]) <= 1
        assert departures(events) == {"incoherent"}


@pytest.mark.parametrize("decay", ["d-pi", "jpsi-ks", "jpsi-k"])
def test_coherent_pairs_keep_their_codes_and_depart_from_nothing(tmp_path, decay):
    made = y4s.generate(decay, N, seed=2, stage="gen")
    events = adopted(write(tmp_path / "a.hepmc", records_of(made)), N)
    for side, name in ("sig", "pdg"), ("tag", "pdg"), ("sig", "flavour"):
        assert np.array_equal(events[side][name], made[side][name])
    assert departures(events) == set()
    assert time_dependence(events)["signal"][0]["kind"] == time_dependence(made)["signal"][0]["kind"]


def test_a_coherent_pair_may_be_written_with_copies(coherent, tmp_path):
    records = [
        as_copies(own, own["pdg"][1] * np.array([1, -1]), own["pdg"][1:3]) for own in records_of(coherent)
    ]
    events = adopted(write(tmp_path / "a.hepmc", records), N)
    assert np.array_equal(events.tag.pdg, coherent.tag.pdg)
    assert departures(events) == set()


def test_a_second_mixing_inside_a_coherent_generator_is_named_and_changes_no_code(coherent, tmp_path):
    records, others = records_of(coherent), np.random.default_rng(1).random(N) < 0.1
    for own in np.array(records)[others]:
        own["pdg"][own["mother"] == 2] *= -1
    with pytest.warns(y4s.Y4SWarning, match="mixB=off"):
        events = adopted(write(tmp_path / "a.hepmc", records), N)
    assert np.array_equal(events.tag.pdg, coherent.tag.pdg)
    assert departures(events) == set()


def test_flavours_that_were_chosen_against_the_rate_are_found(tmp_path):
    made = y4s.generate("d-pi", 2500, seed=3, stage="gen")
    unmixed = made[made.sig.pdg != made.tag.pdg]
    assert departures(adopted(write(tmp_path / "a.hepmc", records_of(unmixed)), 1)) == {
        "no_mixing",
        "flavours",
    }
    made = y4s.generate("jpsi-ks", N, seed=3, stage="gen")
    assert departures(adopted(write(tmp_path / "b.hepmc", records_of(made[made.tag.pdg > 0])), 1)) == {
        "flavours"
    }


@pytest.mark.parametrize(("decay", "names"), [("generic", "y4s"), ("jpsi-ks", "basf2")])
def test_our_own_files_keep_their_time_dependence(tmp_path, decay, names):
    made = y4s.generate(decay, 300, seed=1, stage="gen", settings={"gen.tau_b0": 6.0})
    y4s.write(made, tmp_path / "a.hepmc", names=names)
    events = adopted(tmp_path / "a.hepmc", 300)
    before, after = (y4s.describe(each)["generated"] for each in (made, events))
    for name in "time_dependence", "modes", "tau_b0", "tau_bplus", "delta_m", "S", "A":
        assert after[name] == before[name]
    assert_same_events(events.sig[["pdg", "mode", "flavour"]], made.sig[["pdg", "mode", "flavour"]])


def test_a_released_file_keeps_its_time_dependence():
    events = adopted(Path(__file__).parents[2] / "released" / "0.1.0" / "sample.hepmc", 6)
    assert time_dependence(events)["signal"][0]["S"] == pytest.approx(0.703, abs=1e-3)


def test_what_was_found_in_a_foreign_file_passes_through_ours(from_pythia, tmp_path):
    first = adopted(write(tmp_path / "a.hepmc", from_pythia[0][:50]), 50)
    y4s.write(first, tmp_path / "b.hepmc")
    second = adopted(tmp_path / "b.hepmc", 50)
    assert departures(second) == {"incoherent"} and np.array_equal(second.tag.pdg, first.tag.pdg)


def test_the_first_header_does_not_speak_for_appended_files(coherent, tmp_path):
    y4s.write(coherent[:30], tmp_path / "a.hepmc")
    y4s.produce("jpsi-ks", 30, tmp_path / "b.hepmc", seed=1, stage="gen")
    (tmp_path / "ab.hepmc").write_bytes(b"".join((tmp_path / f"{n}.hepmc").read_bytes() for n in "ab"))
    y4s.write(ak.concatenate([y4s.read(tmp_path / f"{n}.hepmc") for n in "ab"]), tmp_path / "joined.hepmc")
    for name in "ab", "joined":
        events = adopted(tmp_path / f"{name}.hepmc", 60)
        assert "delta_m" not in y4s.describe(events)["generated"]
        assert time_dependence(events)["signal"][0]["kind"] is None


# Weights


@pytest.mark.parametrize("format", ["hepmc3", "hepmc2"])
def test_the_nominal_weight_becomes_a_column(few, tmp_path, format):
    weights = np.random.default_rng(1).normal(1, 2, (60, 2))
    for names, place in (("muR=2", "Default"), 1), (("central", "varied"), 0):
        path = write(tmp_path / f"{place}.{format}", few, weights, names, format=format)
        np.testing.assert_allclose(adopted(path, 50, first_event=10).weight, weights[10:, place], rtol=1e-15)
    assert "weight" not in adopted(write(tmp_path / "none.hepmc", few, format=format), 60).fields


@pytest.mark.parametrize(
    ("name", "format"), [("b.root", None), ("b.root", "rntuple"), ("b.parquet", None), ("b.hepmc", None)]
)
def test_weights_reach_every_format(few, tmp_path, name, format):
    weights = np.random.default_rng(1).normal(1, 2, 60)
    source = write(tmp_path / "a.hepmc", few, weights)
    y4s.produce(source, 60, tmp_path / name, seed=1, keep="mc", format=format, selected_only=True)
    events = y4s.read(tmp_path / name)
    assert len(events) > 10 and np.array_equal(events.weight, weights[events.event])
    if name == "b.hepmc":
        with pyhepmc.open(tmp_path / name) as listing:
            assert [event.weight("Default") for event in listing] == events.weight.to_list()
        assert np.array_equal(adopted(tmp_path / name, len(events)).weight, events.weight)


@pytest.mark.parametrize("weight", [[], [np.nan], [np.inf]])
def test_a_missing_weight_is_refused(few, tmp_path, weight):
    path = write(tmp_path / "a.hepmc", few, [[2.0]] * 40 + [weight] + [[2.0]] * 19)
    with pytest.raises(y4s.InputError, match=r"weight.*event 40"):
        adopted(path, 60)


# Units and digits


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"energy": 1000}, "momentum unit is GeV, but its numbers look like MeV"),
        ({"units": ("MEV", "MM")}, "momentum unit is MeV, but its numbers look like GeV"),
        ({"units": ("GEV", "CM")}, "length unit is cm, but its numbers look like mm"),
        ({"length": 0.1}, "length unit is mm, but its numbers look like cm"),
        ({"length": 1000}, "length unit is mm, but its numbers look like µm"),
        ({"length": 0.001}, "length unit is mm, but its numbers look like m\\."),
    ],
)
def test_a_wrong_unit_label_is_named(few, tmp_path, options, cause):
    for count in 8, 60:
        with pytest.raises(y4s.InputError, match=cause):
            adopted(write(tmp_path / "a.hepmc", few[:count], **options), 1)


@pytest.mark.parametrize(("label", "cause"), [("GEV MM", "length unit is mm"), ("GeV cm", "units 'GeV cm'")])
def test_our_own_files_are_checked_too(coherent, tmp_path, label, cause):
    y4s.write(coherent[:30], path := tmp_path / "a.hepmc")
    path.write_text(path.read_text().replace("U GEV CM", f"U {label}"))
    with pytest.raises(y4s.InputError, match=cause):
        adopted(path, 1)


def test_right_labels_all_give_the_same_events(coherent, few, tmp_path):
    for units, energy, length in (("GEV", "MM"), 1, 1), (("MEV", "CM"), 1000, 0.1):
        events = adopted(write(tmp_path / "a.hepmc", few, units=units, energy=energy, length=length), 60)
        assert_same_events(events.mc[:, 1:3], coherent.mc[:60, 1:3], rtol=1e-9)
        np.testing.assert_allclose(events.dt_true, coherent.dt_true[:60], atol=1e-8)


def test_a_long_lifetime_is_no_wrong_unit(tmp_path):
    made = y4s.generate("d-pi", 60, seed=1, stage="gen", settings={"gen.tau_b0": 8.0})
    events = adopted(write(tmp_path / "a.hepmc", records_of(made)), 60)
    np.testing.assert_allclose(events.dt_true, made.dt_true, atol=1e-8)


def test_the_position_of_an_event_is_in_its_length_unit(coherent, few, tmp_path):
    path = write(tmp_path / "a.hepmc", few[:1])
    lines = path.read_text().splitlines()
    collision = next(i for i, line in enumerate(lines) if line.startswith("V -1 "))
    lines[collision], _, position = lines[collision].partition(" @")
    lines[2] += f" @{position}"
    path.write_text("\n".join(lines) + "\n")
    event = adopted(path, 1)[0]
    assert (event.mc.z[0], event.dt_true) == pytest.approx((coherent.mc.z[0, 0], coherent.dt_true[0]))


@pytest.mark.parametrize("precision", [4, 5, 6, 9])
def test_rounded_files_keep_their_own_masses(tmp_path, precision):
    made = y4s.generate("jpsi-ks", 100, seed=1, stage="gen")
    exact, rounded = (
        adopted(write(tmp_path / "a.hepmc", records_of(made), precision=digits), 100, stage="full", keep="mc")
        for digits in (16, precision)
    )
    electrons = rounded.mc.p4.mass[abs(rounded.mc.pdg) == 11]
    np.testing.assert_allclose(ak.flatten(electrons), 0.000511, rtol=1e-3)
    np.testing.assert_allclose(rounded.dt_true, exact.dt_true, atol=0.02)
    assert ak.mean(rounded.selected == exact.selected) > 0.95


# Beams and decays


def test_collisions_of_another_collider_are_moved_into_the_profile(tmp_path):
    made = y4s.generate("jpsi-ks", 300, seed=1, stage="gen")
    y4s.write(made, tmp_path / "a.hepmc")
    np.testing.assert_allclose(adopted(tmp_path / "a.hepmc", 300).mc.x[:, 0], made.mc.x[:, 0])
    with pytest.warns(y4s.Y4SWarning, match="outside this detector's IP profile"):
        events = adopted(tmp_path / "a.hepmc", 300, detector="belle2")
    sizes = [ak.std(events.mc[axis][:, 0]) for axis in "xyz"]
    np.testing.assert_allclose(sizes, y4s.describe(events)["settings"]["beams"]["ip_size"], rtol=0.15)
    np.testing.assert_allclose(events.dt_true, made.dt_true, atol=1e-8)


def test_pairs_without_one_boost_or_of_another_resonance_are_refused(coherent, few, tmp_path):
    others = records_of(y4s.generate("d-pi", 5, seed=1, stage="gen", detector="belle2"))
    with pytest.raises(y4s.InputError, match="must share one boost"):
        adopted(write(tmp_path / "a.hepmc", records_of(coherent[:200]) + others), 205)
    with pytest.raises(y4s.InputError, match=r"mass of 10\.8.*Other resonances"):
        adopted(write(tmp_path / "a.hepmc", few, energy=10.86 / 10.58), 1)


def test_charm_that_does_not_fly_is_no_generic_tag(few, tmp_path):
    assert "generic_tag" not in y4s.describe(adopted(write(tmp_path / "a.hepmc", few), 1))["generated"]
    made = y4s.generate("d-pi", 60, seed=1, stage="gen", settings={"gen.secondary_lifetimes": False})
    events = adopted(write(tmp_path / "a.hepmc", records_of(made)), 1)
    assert y4s.describe(events)["generated"]["generic_tag"] is False
