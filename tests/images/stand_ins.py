"""Stand-ins for the official images: Debian's Python and pip, and a real vLLM wheel without dependencies."""

import os
import shutil
import ssl
import subprocess

from tests.support.cli import write_files
from tests.support.releases import cached, slim_wheel

PYTHON = (3, 11)
PACKAGES = "/usr/local/lib/python3.11/dist-packages"
_DEBIAN_PACKAGES = ("python3-pip", "dash", "coreutils", "sed", "libstdc++6")

# It has no python3-venv, git, compiler or uv, so the Dockerfile cannot lean on them.
_SYSTEM = """\
FROM scratch
ADD system.tar /
COPY certificates.crt /etc/ssl/certs/ca-certificates.crt
ENV PATH=/usr/local/bin:/usr/bin:/bin PIP_CERT=/etc/ssl/certs/ca-certificates.crt
RUN echo root:x:0:0::/root:/bin/sh >/etc/passwd && echo root:x:0: >/etc/group \\
 && python3 -m pip install --break-system-packages --no-compile packaging==23.2
"""
# `packaging` above is older than patchkit accepts. The bytecode is of a kind that Python never checks.
_VLLM = f"""\
FROM {{system}}
RUN --mount=type=bind,target=/wheels \\
    python3 -m pip install --break-system-packages --no-deps --no-compile /wheels/*.whl \\
 && python3 -m compileall -q --invalidation-mode unchecked-hash {PACKAGES}/vllm/v1/attention/backends
WORKDIR /vllm-workspace
ENTRYPOINT ["vllm", "serve"]
CMD ["--help"]
"""
_ROCM_AND_NOT_ROOT = f"""\
FROM {{base}}
RUN cd {PACKAGES} && mv vllm-0.29.0.dist-info vllm-0.29.0+rocm723.dist-info \\
 && sed -i 's/^Version: .*/&+rocm723/' vllm-*.dist-info/METADATA \\
 && sed -i 's/^vllm-0.29.0/&+rocm723/' vllm-*.dist-info/RECORD \\
 && echo vllm:x:2000:0::/tmp:/bin/sh >>/etc/passwd \\
 && chown 1234:5678 vllm/v1 && chmod 775 vllm/v1
USER vllm
"""


def _debian(folder):
    # Unpacking the packages takes a tenth of the time that installing them does.
    include = f"--include={','.join(_DEBIAN_PACKAGES)}"
    command = ["mmdebstrap", "--quiet", "--variant=extract", include, "bookworm", folder / "system.tar"]
    subprocess.run(command, check=True)


def system_image(builder, folder):
    shutil.copy(cached("+".join(["bookworm", *_DEBIAN_PACKAGES]), _debian) / "system.tar", folder)
    certificates = os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile
    shutil.copy(certificates or "/etc/ssl/certs/ca-certificates.crt", folder / "certificates.crt")
    return builder.build(write_files(folder, {"Dockerfile": _SYSTEM}))


def vllm_image(builder, folder, system, version):
    shutil.copy(slim_wheel(version), folder)
    return builder.build(write_files(folder, {"Dockerfile": _VLLM.format(system=system)}))


def rocm_image(builder, folder, base):
    return builder.build(write_files(folder, {"Dockerfile": _ROCM_AND_NOT_ROOT.format(base=base)}))
