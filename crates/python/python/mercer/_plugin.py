"""Lets an installed wheel with more kernels stand in for the native module.

Rust kernels register when they are linked, so those of two libraries cannot be joined at run time.
Such a wheel therefore holds a whole native module, which it names in the entry point group `mercer.native`.
"""

import sys
from importlib.metadata import entry_points, version


def _install() -> None:
    offers = list(entry_points(group="mercer.native"))
    if len(offers) > 1:
        names = " and ".join(offer.value for offer in offers)
        raise ImportError(f"{names} both replace Mercer's native module; link their kernels into one wheel")
    for offer in offers:
        module = offer.load()
        if version("mercer") != module.VERSION:
            raise ImportError(f"{offer.value} was built for Mercer {module.VERSION}; rebuild or uninstall it")
        sys.modules["mercer._native"] = module
        vars(sys.modules["mercer"])["_native"] = module


_install()
