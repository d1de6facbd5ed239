"""Build and run images with Docker or Podman where one works, or else with buildah, which needs no engine."""

import json
import shutil
import subprocess
import uuid

from tests.support.cli import Result
from tests.support.releases import CACHE


def _call(*command, expect=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, stdin=subprocess.DEVNULL)
    result = Result(done.args, done.returncode, done.stdout, done.stderr)
    assert expect is None or result.returncode == expect, result.output
    return result


def _works(*command):
    return bool(shutil.which(command[0])) and _call(*command, expect=None).returncode == 0


def _each(option, values):
    return [f"{option}={value}" for value in values]


class Engine:
    """Docker or Podman. The store is the user's own, so it removes only the images that it named."""

    def __init__(self, *command, build_options=()):
        self.command, self.build_options, self.images = command, build_options, []

    def try_build(self, context, *options, **arguments):
        self.images.append(image := f"localhost/patchkit-tests:{uuid.uuid4().hex}")
        given = _each("--build-arg", (f"{name}={value}" for name, value in arguments.items()))
        build = ["build", "--network=host", f"--tag={image}", *self.build_options, *options, *given, context]
        return image, _call(*self.command, *build, expect=None)

    def build(self, context, *options, **arguments):
        image, result = self.try_build(context, *options, **arguments)
        assert result.returncode == 0, result.output
        return image

    def config(self, image):
        return json.loads(_call(*self.command, "image", "inspect", image).stdout)[0]["Config"]

    def run(self, image, program, *arguments, volumes=(), env=(), expect=0):
        options = ["--rm", f"--entrypoint={program}", *_each("--volume", volumes), *_each("--env", env)]
        return _call(*self.command, "run", *options, image, *arguments, expect=expect)

    def close(self):
        _call(*self.command, "rmi", *reversed(self.images), expect=None)


class Buildah(Engine):
    _ISOLATION = ("--isolation=chroot",)
    _LIMITS = ("--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096")

    def __init__(self, program, store):
        super().__init__(
            *(program, f"--root={store}/root", f"--runroot={store}/run", "--storage-driver=overlay"),
            build_options=("--layers", "--pull=never", "--format=docker", *self._ISOLATION, *self._LIMITS),
        )

    def config(self, image):
        return json.loads(_call(*self.command, "inspect", "--type=image", image).stdout)["Docker"]["config"]

    def run(self, image, program, *arguments, volumes=(), env=(), expect=0):
        container = _call(*self.command, "from", "--pull=never", *self._LIMITS, image).stdout.strip()
        options = [*self._ISOLATION, "--network=host", *_each("--volume", volumes), *_each("--env", env)]
        return _call(*self.command, "run", *options, container, "--", program, *arguments, expect=expect)

    def close(self):
        _call(*self.command, "rm", "--all")
        _call(*self.command, "rmi", "--all", "--force")


def find_builder(store):
    if _works("docker", "buildx", "version") and _works("docker", "info"):
        return Engine("docker", build_options=["--builder=default", "--progress=plain"])
    if _works("podman", "info"):
        return Engine("podman", build_options=["--format=docker"])
    for program in (CACHE / "buildah/bin/buildah", "buildah"):
        if shutil.which(program) and _works(*(builder := Buildah(program, store)).command, "info"):
            return builder
    return None
