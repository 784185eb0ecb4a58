"""The Δt resolution function, likelihoods and toys."""
