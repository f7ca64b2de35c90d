from pytest_calibrate.suite import test_chaos

__all__ = ["test_chaos"]
