"""Monte Carlo of Υ(4S) → B B̄ at a B factory.

    events = y4s.generate("jpsi-ks", 100_000, seed=1)
    print(y4s.fit("cp", events))

`__init__.pyi` lists the names. Each is imported on first use, so that a command loads only what it needs.
"""

import lazy_loader

from y4s.core.version import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
