from tests.install.conftest import bench, scratch

__all__ = ["bench", "scratch"]
