"""Readers and writers for tables, photos, video, cubes, model files and public data."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
