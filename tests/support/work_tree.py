"""The project as a clone would have it if everything were committed now."""

import shutil
import subprocess

from tests.support.cli import REPOSITORY


def copy_work_tree(destination):
    listing = ["git", "-C", REPOSITORY, "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, text=True).split("\0"):
        if (REPOSITORY / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, destination / name)
    return destination
