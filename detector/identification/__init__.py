"""How likely a track is to be an electron, a muon, a pion, a kaon or a proton."""
