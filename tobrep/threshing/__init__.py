"""Zhang and Huang: strip sizes from photos, and size shares from machine settings."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
