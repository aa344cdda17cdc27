"""The names of algorithms, which can be listed and checked without importing what compiles them."""

SOLVERS = ("cccp", "paper")
LATENT_SOLVERS = (*SOLVERS, "streamed")
LEARNERS = ("frank_wolfe", "cutting_plane", "subgradient")
CUTS = ("graphcut", "expansion", "swap")
DECODERS = ("auto", "exhaustive", "dp", "ilp", "lp", "message_passing", *CUTS)
