#!/bin/sh
# Usage: install-patchkit.sh SOURCE. Installs patchkit in /opt/patchkit, apart from vLLM's packages.
set -eu
umask 022

# The base's pip does the work, since Debian's Python cannot put one in a venv without an extra package.
python3 -m venv --without-pip /opt/patchkit
packages=$(/opt/patchkit/bin/python -I -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
# A base's constraints are about its own packages.
PIP_CONSTRAINT=/dev/null PIP_ROOT_USER_ACTION=ignore \
  python3 -m pip install --quiet --no-cache-dir --no-warn-conflicts --target "$packages" "$1"

# -I: neither PYTHONPATH nor the current folder may replace patchkit's own modules.
printf '#!/bin/sh\nexec /opt/patchkit/bin/python -I -B -m patchkit "$@"\n' >/opt/patchkit/bin/patchkit
chmod +x /opt/patchkit/bin/patchkit
