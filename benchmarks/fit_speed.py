"""The fits' speed on one core, beside RooFit's in the same run if Y4S_PEERS holds the peer script roofit.py.

    [Y4S_PEERS=FOLDER] python benchmarks/fit_speed.py

Our times are CPU seconds from events in memory to the result with its errors, with the kernels compiled.
"""

import os
import re
import subprocess
import sys
import time

from evtgen_peer import peer_script

import y4s

# With S and A, eight parameters: like RooFit's fit, τ, Δm, a shift, a core, a tail and its share.
FREE = {
    "full": ["tau_b0", "delta_m", "scale_shift", "scale_core", "scale_tail", "scale_outliers"],
    "paper": ["tau_b0", "delta_m", "f_delta_b0_multi", "s0_tag", "s_tail", "f_tail"],
}


def timed(kind, events, repeats, **options):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = y4s.fit(kind, events, threads=1, **options)
        seconds.append(time.process_time() - start)
        assert result.valid, result.reason
    return min(seconds), result


def roofit_seconds():
    command = [sys.executable, peer_script("roofit"), "--strategy", "0"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return float(re.search(r"([\d.]+) CPU seconds per fit", output)[1])


def main():
    events = y4s.generate("jpsi-ks", 400_000, seed=1)
    events = events[events.selected][:200_000]
    assert len(events) == 200_000
    eight = {}
    for model, free in FREE.items():
        print(f"With resolution={model}:")
        small, _ = timed("cp", events[:5000], 10, resolution=model)
        print(f"5,000 events, S and A: {1000 * small:.1f} ms")
        for kind, floating in ("cp", ()), ("lifetime", ()), ("cp", free):
            seconds, result = timed(kind, events, 2, resolution=model, free=floating)
            calls = result.likelihood.calls
            print(
                f"200,000 events, {kind}, {len(result.errors)} floating: {seconds:.2f} s, "
                f"in {calls} evaluations of {1e9 * seconds / calls / len(events):.0f} ns an event"
            )
        print(result)
        eight[model] = seconds
    if os.environ.get("Y4S_PEERS"):
        peer = roofit_seconds()
        print(f"RooFit: {peer:.1f} s, which is {peer / eight['full']:.0f} times as long as with our model")


if __name__ == "__main__":
    main()
