"""Small made-up packages, for cases that need particular code or many quick runs."""

import base64
import hashlib
import zipfile

from tests.support.cli import write_files


def wheel_files(files, version="0.29.0", name="vllm"):
    files = {f"{name}/__init__.py": "", **files}
    info = f"{name}-{version}.dist-info"
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files[f"{info}/WHEEL"] = (
        "Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    files = {path: data if isinstance(data, bytes) else data.encode() for path, data in files.items()}
    lines = [
        f"{path},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},{len(data)}\n"
        for path, data in files.items()
    ]
    return {**files, f"{info}/RECORD": "".join([*lines, f"{info}/RECORD,,\n"]).encode()}


def tiny_install(root, files, version="0.29.0", name="vllm"):
    """`root` as a site-packages that holds the package."""
    return write_files(root, wheel_files(files, version, name))


def tiny_wheel(folder, files, version="0.29.0", name="vllm"):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in wheel_files(files, version, name).items():
            archive.writestr(member, data)
    return path
