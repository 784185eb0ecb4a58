"""What a sample's description says about its Δt, against the files that made it and the events."""

import json
from pathlib import Path

import numpy as np
import pytest
from decay_text import MIXING, alias_pair, block, generator, plan, signal

import y4s
from y4s.gen.generator import time_dependence

D_PI, PI_PI = "1 D- pi+ PHSP", "1 pi+ pi- SSD_CP dm 0 1 -0.78 1 0 -1 0"
SUPPRESSED = "1 D*- pi+ SSD_CP dm 0 1 -0.78 1 0 0.2 1"
X = 0.5 * 1.5  # Δm τ
MIXED = X**2 / (2 + 2 * X**2)
TAG = alias_pair("Tag", "B0", "anti-Tag", "anti-B0") + "CopyDecay Tag B0\nCDecay anti-Tag\n"


def pairs(*lines):
    return block("Upsilon(4S)", *lines)


def bmix(arguments):
    return signal(D_PI, upsilon=pairs(f"1 B0sig anti-B0sig B0 anti-B0 VSS_BMIX dm {arguments}"))


def vss_mix(mixed):
    lines = [
        f"{1 - mixed} B0sig anti-B0",
        f"{1 - mixed} anti-B0sig B0",
        f"{mixed} B0sig B0",
        f"{mixed} anti-B0sig anti-B0",
    ]
    return signal(D_PI, upsilon=pairs(*(f"{line} VSS_MIX dm" for line in lines)))


CASES = [
    (signal(D_PI), "", {"kind": "flavour", "coherent": True, "delta_m": 0.5, "mixed_share": MIXED}),
    (signal(PI_PI), "", {"kind": "cp", "S": np.sin(0.78), "A": 0}),
    (signal("1 pi+ pi- PHSP"), "", {"kind": "cp", "S": 0, "A": 0}),
    (signal(PI_PI, upsilon=pairs("1 B0sig anti-B0 VSS")), "", {"coherent": True}),
    (pairs("1 B+sig B- VSS") + block("B+sig", "1 pi+ pi0 PHSP"), "", {"kind": "charged", "delta_m": None}),
    (signal(D_PI, upsilon=pairs("1 B0sig anti-B0 VSS")), "no_mixing", {"coherent": False, "mixed_share": 0}),
    (vss_mix(MIXED), "", {"mixed_share": MIXED}),
    (vss_mix(0), "flavours", {"mixed_share": 0}),
    (vss_mix(0.25), "flavours", {"mixed_share": 0.25}),
    (TAG + signal(PI_PI, upsilon=pairs("1 B0sig Tag VSS")), "flavours", {}),
    (TAG + signal(PI_PI, upsilon=pairs("1 B0sig anti-Tag VSS", "1 anti-B0sig Tag VSS")), "", {}),
    (signal("1 pi+ pi- PHSP", upsilon=pairs("1 B0sig anti-B0 VSS_BMIX dm")), "flavours", {}),
    (bmix("0.3"), "dgamma", {"dgamma_over_gamma": 0.3}),
    (bmix("0 1.1"), "q_over_p", {"q_over_p": 1.1}),
    (bmix("0 1 0 1 0 0 0 0 0 1 0 0.1 0.05"), "z", {"re_z": 0.1, "im_z": 0.05}),
    (bmix("0 1 0 1 0 0.1 0"), "suppressed", {"kind": "both", "suppressed": 0.1}),
    (signal(PI_PI.replace("dm 0", "0.4e12 0.3")), "dgamma", {"delta_m": 0.4}),
    (signal(f"{PI_PI} 1 0 -1 0 0.1 0"), "z", {"kind": "cp", "re_z": -0.1}),
    (pairs("1 B0sig anti-B0 VSS") + block("B0sig", SUPPRESSED), "suppressed", {"suppressed": 0.2}),
    (signal(SUPPRESSED), "suppressed several", {}),
    (signal("1 J/psi rho0 SVV_CP beta dm 1 0.5 0 1 0 0.4 0"), "angles", {}),
    (signal("1 J/psi rho0 SVV_CP beta dm 1 0.5 0 1 0 0 0"), "", {"S": -np.sin(0.78)}),
    (signal("1 rho0 gamma SVP_CP beta dm 1 0.6 0 0.8 0"), "", {"S": -0.96 * np.sin(0.78)}),
    (
        MIXING + block("B0sig", PI_PI) + block("anti-B0sig", PI_PI.replace("-0.78", "0.2")),
        "several",
        {"S": None},
    ),
]


@pytest.mark.parametrize(("text", "departures", "values"), CASES, ids=range(len(CASES)))
def test_the_description_names_all_that_departs_from_the_usual_rate(text, departures, values):
    made = plan(text, tau_b0=1.5).summary["time_dependence"]
    (group,) = made["signal"]
    assert set(group["departures"]) == set(departures.split()) and not made["tag"]["departures"]
    assert {key: group[key] for key in values} == pytest.approx(values, abs=1e-6)


def test_modes_are_grouped_by_their_time_dependence():
    groups = plan(signal(D_PI, PI_PI, "2 K+ pi- PHSP")).summary["time_dependence"]["signal"]
    assert [(group["modes"], round(group["share"], 9)) for group in groups] == [([0, 2], 0.75), ([1], 0.25)]


def test_a_tag_with_cp_violation_is_named():
    tag = plan(signal(D_PI) + block("B0", PI_PI, D_PI) + "CDecay anti-B0\n").summary["time_dependence"]["tag"]
    assert tag["cp_share"] == 0.5 and "tag_cp" in tag["departures"]


@pytest.mark.parametrize(
    "text", [bmix("0.4 1.2 0 1 0 0.3 1"), pairs("1 B0sig anti-B0 VSS") + block("B0sig", SUPPRESSED)], ids="ab"
)
def test_the_mixed_share_is_that_of_the_events(tmp_path, text):
    made = generator(tmp_path, text)
    _, truth = made.generate(1, 0, 50_000)
    (group,) = made.summary["time_dependence"]["signal"]
    mixed = truth["sig_flavour"] == np.sign(truth["tag_pdg"])
    assert mixed.mean() == pytest.approx(group["mixed_share"], abs=0.007)


def test_a_sample_of_the_first_release_gets_it_from_its_decay_file():
    description = y4s.describe(y4s.read(Path(__file__).parents[2] / "released" / "0.1.0" / "sample.parquet"))
    assert "time_dependence" not in description["generated"]
    (group,) = time_dependence(description)["signal"]
    assert group["S"] == description["generated"]["S"] and not group["departures"]

    changed = json.loads(json.dumps(description).replace("SSD_CP dm 0.0", "SSD_CP dm 0.3"))
    changed["settings"]["gen"]["delta_m"] = 0.4
    (group,) = time_dependence(changed)["signal"]
    assert (group["delta_m"], list(group["departures"])) == (0.4, ["dgamma"])
