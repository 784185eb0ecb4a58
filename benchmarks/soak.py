"""A long run of generic events with every event checked: the whole chain, the generator, or a selection.

python benchmarks/soak.py 3e7 [full|gen|SELECTION]
"""

import resource
import sys
import threading
import time
from collections import Counter
from dataclasses import replace

import numba
import numpy as np
from particle import PDGID

from y4s.core.parallel import ordered_map, split
from y4s.core.threads import default_threads
from y4s.run.chain import Chain
from y4s.run.job import make_job
from y4s.samples.cutflow import count_outcomes

TOLERANCE = 1e-6  # GeV


@numba.njit(nogil=True)
def broken_decays(rows, offsets, baryon_number):
    """How many particles are not finite, and how many decays break each conservation law."""
    counts = np.zeros(5, np.int64)
    for event in range(len(offsets) - 1):
        family = rows[offsets[event] : offsets[event + 1]]
        for i in range(len(family)):
            p = family[i]
            counts[0] += not np.isfinite(p.e + p.px + p.py + p.pz + p.x + p.y + p.z + p.t)
            if p.n_daughters == 0:
                continue
            e, px, py, pz, charge, baryons = (
                p.e,
                p.px,
                p.py,
                p.pz,
                p.charge + 0,
                baryon_number[p.species] * np.sign(p.pdg),
            )
            for d in family[p.first_daughter : p.first_daughter + p.n_daughters]:
                e, px, py, pz = e - d.e, px - d.px, py - d.py, pz - d.pz
                charge, baryons = charge - d.charge, baryons - baryon_number[d.species] * np.sign(d.pdg)
                counts[4] += d.mother != i
            counts[1] += abs(e) + abs(px) + abs(py) + abs(pz) > TOLERANCE
            counts[2] += charge != 0
            counts[3] += baryons != 0
    return counts


class CheckedGenerator:
    """Stands in for the chain's generator, and counts the faults in what that one makes."""

    FAULTS = ("not finite", "four-momentum", "charge", "baryon number", "mother link")

    def __init__(self, generator):
        self.generator, self.this_thread = generator, threading.local()
        self.is_baryon = np.full(2**15, -1)

    def __getattr__(self, name):
        return getattr(self.generator, name)

    def generate(self, *arguments):
        particles, truth = self.generator.generate(*arguments)
        for row in particles.rows[self.is_baryon[particles.rows["species"]] < 0]:
            if self.is_baryon[row.species] < 0:
                self.is_baryon[row.species] = PDGID(row.pdg).is_baryon
        found = broken_decays(*particles, self.is_baryon).tolist()
        self.this_thread.counts.update(dict(zip(self.FAULTS, found, strict=True)))
        self.this_thread.counts.update({"events checked": len(particles.offsets) - 1})
        return particles, truth


def main(n_events, stage):
    options = {"stage": stage} if stage in ("full", "gen") else {"reconstruct": stage}
    job = make_job("generic", n_events, seed=2027, **options)
    chain = Chain(replace(job, keep=()))  # the particles are checked where they are made
    chain.generator = checked = CheckedGenerator(chain.generator)

    def examine(events):
        checked.this_thread.counts = Counter()
        flat = chain.simulate(events).flat
        counts = {**checked.this_thread.counts, **count_outcomes(flat)}
        if stage == "gen":
            return counts | {"NaN in dt_true": int(np.sum(~np.isfinite(flat["dt_true"])))}
        for side in ("sig", "tag"):
            values = sum(flat[f"{side}.{name}"] for name in ("x", "y", "z", "z_err", "chi2"))
            counts[f"NaN in a {side} vertex"] = int(
                np.sum(~np.isfinite(values) & (flat[f"{side}.n_tracks"] > 0))
            )
        values = sum(flat[name] for name in ("dt", "dt_err", "dt_true", "r", "w", "dw"))
        return counts | {"NaN in a selected event": int(np.sum(~np.isfinite(values) & flat["selected"]))}

    totals, megabytes, start = Counter(), [], time.process_time()
    for counts in ordered_map(examine, split(chain.job.events, 20_000), default_threads()):
        totals.update(counts)
        megabytes.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        faults = sum(count for name, count in totals.items() if name in checked.FAULTS or "NaN" in name)
        if len(megabytes) % 250 == 0:
            print(f"{20_000 * len(megabytes):,} events, {faults} faults, {megabytes[-1]:.0f} MB", flush=True)
    for name, count in totals.items():
        print(f"{name:28}{count:14,}")
    print(f"{time.process_time() - start:.0f} CPU seconds, checks included")
    print(f"peak MB: {megabytes[len(megabytes) // 10]:.0f} after a tenth, {megabytes[-1]:.0f} at the end")
    return faults > 0


if __name__ == "__main__":
    wanted = 20_000 * max(1, round(float(sys.argv[1]) / 20_000))
    sys.exit(main(wanted, sys.argv[2] if sys.argv[2:] else "full"))
