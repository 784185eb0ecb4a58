"""C++ ROOT reads our files with RDataFrame, and must find the values that we wrote.

python benchmarks/root_reads.py      with ROOT's `root` on the PATH (conda-forge: root_base)
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import awkward as ak
import numpy as np

import y4s
from y4s.samples.events import EventTable

# Every value of every branch, as doubles, into one file a branch.
MACRO = """
void dump(const char *path, const char *folder) {
    ROOT::RDataFrame events("events", path);
    std::ofstream(std::string(folder) + "/header") << TFile::Open(path)->Get<TObjString>("y4s")->GetString();
    for (const auto &name : events.GetColumnNames()) {
        const bool jagged = events.GetColumnType(name).find("RVec") != std::string::npos;
        const auto values = jagged ? "ROOT::RVecD(" + name + ".begin(), " + name + ".end())"
                                   : "ROOT::RVecD{double(" + name + ")}";
        std::ofstream out(std::string(folder) + "/" + name, std::ios::binary);
        events.Define("values_", values).Foreach(
            [&](const ROOT::RVecD &row) { out.write((const char *)row.data(), 8 * row.size()); },
            {"values_"});
    }
}
"""


def differing_branches(folder, format):
    path, macro = folder / "sample.root", folder / "dump.C"
    y4s.produce("jpsi-ks", 25_000, path, seed=1, keep="mc,tracks,hits", format=format)
    macro.write_text(MACRO)
    subprocess.run(["root", "-l", "-b", "-q", f'{macro}("{path}","{folder}")'], check=True)
    expected = EventTable.from_awkward(
        y4s.generate("jpsi-ks", 25_000, seed=1, keep="mc,tracks,hits")
    ).branches()
    wrong = [] if '"seed": 1' in (folder / "header").read_text() else ["the header"]
    for name, values in expected.items():
        found = np.fromfile(folder / name.replace(".", "_"))
        if not np.array_equal(found, ak.flatten(values, axis=None).to_numpy(), equal_nan=True):
            wrong.append(name)
    print(f"{format}: {len(expected)} branches, of which differ: {wrong or 'none'}")
    return wrong


if __name__ == "__main__":
    failures = []
    for format in ("root", "rntuple"):
        with tempfile.TemporaryDirectory() as scratch:
            failures += differing_branches(Path(scratch), format)
    sys.exit(bool(failures))
