"""Small decay files for the generator's tests, on a master table that reads in a few milliseconds."""

from y4s.core.beams import Beams
from y4s.gen.files.opening import Source
from y4s.gen.generator import Generator
from y4s.gen.pair.plan import Plan
from y4s.gen.settings import GenSettings

KEKB = Beams(
    electron_energy=7.998213,
    positron_energy=3.499218,
    electron_spread=0.0056,
    positron_spread=0.0024,
    electron_tilt=0.022,
    positron_tilt=0.0,
    ip_size=(0.01, 0.0005, 0.3),
    ip_position=(0.05, -0.02, 0.1),
)


def block(particle, *channels):
    return "".join([f"Decay {particle}\n", *(f"{channel};\n" for channel in channels), "Enddecay\n"])


def alias_pair(name, particle, anti_name, antiparticle):
    return f"Alias {name} {particle}\nAlias {anti_name} {antiparticle}\nChargeConj {name} {anti_name}\n"


MASTER = (
    "Define dm 0.5e12\nDefine beta 0.39\n"
    + alias_pair("B0sig", "B0", "anti-B0sig", "anti-B0")
    + alias_pair("B+sig", "B+", "B-sig", "B-")
    + block("Upsilon(4S)", "0.5 B+ B- VSS", "0.4 B0 anti-B0 VSS_BMIX dm", "0.1 mu+ mu- VLL")
    + block("B0", "1 K+ pi- PHSP")
    + "CDecay anti-B0\n"
    + block("B+", "1 K+ pi0 PHSP")
    + "CDecay B-\n"
    + block("rho0", "1 pi+ pi- VSS")
    + "".join(map(block, ("J/psi", "K*0", "anti-K*0", "D*+", "D*-")))  # left undecayed
    + "End\n"
)

MIXING = block("Upsilon(4S)", "1 B0sig anti-B0sig B0 anti-B0 VSS_BMIX dm")


def signal(*channels, upsilon=MIXING):
    """With MIXING, the first channel stands on line 5."""
    return upsilon + block("B0sig", *channels) + "CDecay anti-B0sig\n"


def plan(text, master=MASTER, **settings):
    return Plan(Source("master.dec", master), Source("my.dec", text), GenSettings(**settings))


def generator(folder, text, master=MASTER, **settings):
    (folder / "master.dec").write_text(master)
    (folder / "my.dec").write_text(text)
    return Generator(
        folder / "my.dec", KEKB, GenSettings(master_table=str(folder / "master.dec"), **settings)
    )
