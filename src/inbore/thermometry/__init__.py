"""Proton resonance frequency (PRF) thermometry.

Equation numbers are those of Grissom et al., "Reweighted l1 referenceless PRF shift thermometry".
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
