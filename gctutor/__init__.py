"""How long SGD takes to find the global minimum: the package behind the course.

Names are imported when first used, so that ``import gctutor`` is quick. They are listed in ``__init__.pyi``.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
