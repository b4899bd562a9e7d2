"""The packages that only training needs."""

import importlib


def require(*packages: str) -> None:
    """Imports these, or says how to install them."""
    for package in packages:
        try:
            importlib.import_module(package)
        except ImportError as error:
            raise ImportError(f"this needs {package}: pip install 'sandlot[train]'") from error
