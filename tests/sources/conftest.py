from tests.store.test_accounting import load, see

__all__ = ["load", "see"]
