"""A user's folders: an install, a registry, and an index with only the wheels that the test publishes."""

from tests.support.cli import patchkit
from tests.support.tiny import tiny_install, tiny_wheel


class Story:
    def __init__(self, folder, files, version="0.29.0"):
        self.folder, self.registry = folder, folder / "patches"
        self.site = tiny_install(folder / "site", files, version)
        self.publish(files, version)
        self.env = {
            "PIP_CONFIG_FILE": "/dev/null",
            "PIP_INDEX_URL": (folder / "index").as_uri(),
            "PIP_EXTRA_INDEX_URL": "",
            "PIP_FIND_LINKS": str(folder / "wheels"),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        (folder / "index").mkdir()

    def publish(self, files, version):
        return tiny_wheel(self.folder / "wheels", files, version)

    def run(self, *arguments, on_site=True, **options):
        target = ("--root", self.site) if on_site else ()
        return patchkit(*arguments, *target, "--patches", self.registry, env=self.env, **options)

    def text(self, path):
        return (self.site / path).read_bytes().decode()

    def toml(self, patch_id):
        return (self.registry / patch_id / "patch.toml").read_text(encoding="utf-8")
