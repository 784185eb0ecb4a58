"""Physical constants in the project's units: cm, ps, GeV, radians."""

C_LIGHT = 0.0299792458  # cm/ps
HBAR = 6.582119569e-13  # GeV ps
ALPHA_QED = 1 / 137.035999
MICRON = 1e-4  # cm
MAX_H = 50.0  # the cut on h, Belle's later measure of a vertex's quality
MAX_XI = 100.0  # the cut on a vertex's quality ξ of Tajima et al., hep-ex/0301026

# PDG masses of the particles that leave tracks, and of the π0, K_S, D0 and B mesons, in GeV.
M_ELECTRON = 0.00051099895
M_MUON = 0.1056583755
M_PION = 0.13957039
M_KAON = 0.493677
M_PROTON = 0.93827208816
M_PI0 = 0.1349768
M_KSHORT = 0.497611
M_D0 = 1.86484
M_B0, M_BPLUS = 5.27972, 5.27941

TRACKED_MASSES = {11: M_ELECTRON, 13: M_MUON, 211: M_PION, 321: M_KAON, 2212: M_PROTON}  # by PDG code
