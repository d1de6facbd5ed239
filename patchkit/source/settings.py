"""Where releases come from and how to connect, read from pip's configuration and uv's variables."""

import configparser
import os
import re
import sys
from dataclasses import dataclass
from urllib.parse import quote

from patchkit.errors import PatchkitError
from patchkit.source.urls import is_remote, to_url

PYPI = "https://pypi.org/simple"

# Each pip option, and the uv variables that stand for it where pip's own variable is not set.
_UV_VARIABLES = {
    "index-url": ["UV_DEFAULT_INDEX", "UV_INDEX_URL"],
    "timeout": ["UV_HTTP_TIMEOUT"],
    "retries": ["UV_HTTP_RETRIES"],
    "client-cert": ["SSL_CLIENT_CERT"],
}
_PIP_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}


@dataclass(frozen=True, repr=False)
class Settings:
    """The URLs may hold credentials."""

    index: str | None
    extra_indexes: list[str]
    find_links: list[str]
    trusted_hosts: list[str]
    cert: str | None
    client_cert: str | None
    proxy: str | None
    timeout: float
    retries: int


def load_settings(index_url: str | None = None) -> Settings:
    env = os.environ
    options = _pip_files()
    for option, variables in _UV_VARIABLES.items():
        if values := [env[name] for name in variables if env.get(name)]:
            options[option] = values[0]
    options.update({_option(name[4:]): env[name] for name in env if name.startswith("PIP_") and env[name]})

    def words(option: str, *variables: str) -> list[str]:
        return " ".join([*(env.get(name, "") for name in variables), options.get(option, "")]).split()

    extras = words("extra-index-url", "UV_INDEX", "UV_EXTRA_INDEX_URL")
    links = [*words("find-links"), *filter(None, env.get("UV_FIND_LINKS", "").split(","))]
    no_index = options.get("no-index", "").lower() in ("1", "y", "yes", "t", "true", "on")
    return Settings(
        index=None if no_index and not index_url else _index(index_url or options.get("index-url", PYPI)),
        extra_indexes=[] if no_index else [_index(extra) for extra in extras],
        find_links=[to_url(link.strip()) for link in links],
        trusted_hosts=words("trusted-host", "UV_INSECURE_HOST"),
        cert=options.get("cert") or env.get("REQUESTS_CA_BUNDLE") or env.get("CURL_CA_BUNDLE"),
        client_cert=options.get("client-cert"),
        proxy=options.get("proxy"),
        timeout=_number(options, "timeout", default=15, least=0.001),
        retries=int(_number(options, "retries", default=5, least=0)),
    )


def _index(value: str) -> str:
    """An index's URL. uv also takes `name=URL`, with the login in variables named after it."""
    named = re.fullmatch(r"([\w.-]+)=(.+)", value.strip())
    if not named:
        return to_url(value.strip())
    url = to_url(named[2])
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", named[1]).upper()
    login = [quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD")]
    return url.replace("://", f"://{':'.join(login)}@", 1) if any(login) and is_remote(url) else url


def _number(options: dict[str, str], option: str, default: float, least: float) -> float:
    try:
        if least <= (number := float(options.get(option, default))) <= 1e6:
            return number
    except ValueError:
        pass
    raise PatchkitError(
        f"{options[option]!r} is not a usable number for the {option} setting. "
        f"Correct it in pip.conf, PIP_{option.upper()} or {_UV_VARIABLES[option][0]}."
    )


def _option(name: str) -> str:
    name = name.lower().replace("_", "-").removeprefix("--")
    return _PIP_ALIASES.get(name, name)


def _pip_files() -> dict[str, str]:
    """A later file beats an earlier one, and a command's section in any file beats [global]."""
    sections: dict[str, dict[str, str]] = {"global": {}, "download": {}, "install": {}}
    for path in _pip_file_paths():
        parser = configparser.RawConfigParser()
        try:
            parser.read(path)
        except (configparser.Error, UnicodeDecodeError):
            # The parser's own message quotes the line, which may hold a password.
            raise PatchkitError(f"{path} is not a valid pip configuration file. Correct it.") from None
        for section in sections.keys() & parser.sections():
            sections[section].update({_option(name): value for name, value in parser.items(section)})
    return {name: value for section in sections.values() for name, value in section.items() if value}


def _pip_file_paths() -> list[str]:
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    folders = [f"{base}/pip" for base in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    folders.append("/etc")
    if not os.path.exists(named):
        folders += ["~/.pip", f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/pip"]
    folders.append(sys.prefix)
    return [*(os.path.expanduser(f"{folder}/pip.conf") for folder in folders), named]
