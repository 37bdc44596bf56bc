"""Wu 2024: outlet moisture from a redryer's process variables."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
