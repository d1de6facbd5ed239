"""Following the user's index as pip would, without giving its credentials away."""

import os
import ssl
import subprocess
import sys
import traceback

import pytest
import trustme

from patchkit.errors import PatchkitError
from patchkit.source.releases import list_versions, open_releases
from patchkit.source.settings import load_settings
from tests.support.index_server import Reply, make_wheel

SECRET = "s3cr3t"


def read(spec="1.0", **options):
    return open_releases([spec], **options)[0].read("vllm/a.py")


def with_login(url, login=f"user:{SECRET}"):
    return url.replace("://", f"://{login}@")


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Writes pip's configuration files. The machine-wide ones are overridden for the options in use."""
    monkeypatch.delenv("PIP_CONFIG_FILE")
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


def test_each_setting_of_the_index_beats_the_one_before(configure, monkeypatch):
    for name in [".pip/pip.conf", ".config/pip/pip.conf", "named.conf"]:
        path = configure(name, f"[global]\nindex_url = file:///{name}\n")
        if name == "named.conf":
            monkeypatch.setenv("PIP_CONFIG_FILE", path)
        assert load_settings().index == f"file:///{name}"
    for name in ["UV_INDEX_URL", "UV_DEFAULT_INDEX", "PIP_INDEX_URL"]:
        monkeypatch.setenv(name, f"file:///{name}")
        assert load_settings().index == f"file:///{name}"
    assert load_settings("file:///option").index == "file:///option"


def test_the_index_is_the_one_that_pip_installs_from(configure):
    configure(".pip/pip.conf", "[install]\nindex-url = file:///install\n")
    configure(".config/pip/pip.conf", "[global]\nindex-url = file:///global\n")
    help_text = subprocess.check_output([sys.executable, "-m", "pip", "install", "--help"], text=True)
    assert load_settings().index == "file:///install"
    assert "file:///install" in help_text


def test_a_broken_pip_conf_is_named_but_not_quoted(configure):
    path = configure(".pip/pip.conf", f"index-url = {with_login('http://127.0.0.1/')}\n")
    with pytest.raises(PatchkitError, match=f"{path} is not a valid") as failure:
        load_settings()
    assert SECRET not in str(failure.value)


@pytest.mark.parametrize("value", ["soon", "0", "nan", "inf"])
def test_a_bad_timeout_is_refused(value, monkeypatch):
    monkeypatch.setenv("PIP_TIMEOUT", value)
    with pytest.raises(PatchkitError, match="PIP_TIMEOUT"):
        list_versions()


@pytest.mark.parametrize("variable", ["PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INDEX"])
def test_extra_indexes_are_merged_and_may_lack_the_package(variable, start_server, publish, monkeypatch):
    extra, empty = start_server(), start_server()
    publish("1.0")
    publish("2.0", to=extra)
    monkeypatch.setenv(variable, f"file:///nowhere/simple {empty.url}\n{extra.url}/")
    assert list_versions() == ["1.0", "2.0"]
    empty.fault = lambda request, reply: Reply(500)
    with pytest.raises(PatchkitError, match="HTTP 500"):
        list_versions()


def test_a_public_extra_index_may_answer_403_but_a_private_one_not(
    start_server, publish, monkeypatch, capsys
):
    publish("1.0")
    bucket = start_server()
    bucket.fault = lambda request, reply: Reply(403)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", bucket.url)
    assert list_versions() == ["1.0"]
    assert "left out the extra index" in capsys.readouterr().err
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", with_login(bucket.url))
    with pytest.raises(PatchkitError, match="HTTP 403"):
        list_versions()


def test_an_index_on_disk_needs_no_network_and_no_cache(tmp_path, cache):
    wheel = make_wheel(tmp_path / "my files", "1.0+cpu", {"vllm/a.py": "local"})
    (tmp_path / "simple/vllm").mkdir(parents=True)
    page = f'<base href="../../my%20files/"><a href="{wheel.name.replace("+", "%2B")}">wheel</a>'
    (tmp_path / "simple/vllm/index.html").write_text(page)
    assert read(index_url=(tmp_path / "simple").as_uri()) == b"local"
    assert read("latest", index_url=str(tmp_path / "simple"), offline=True) == b"local"
    assert not cache.exists()


def test_find_links_with_no_index(tmp_path, index, monkeypatch):
    make_wheel(tmp_path / "house", "1.0", {"vllm/a.py": "local"})
    make_wheel(tmp_path / "house", "2.0", package="vllm_omni")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "house"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert read("latest") == b"local"
    assert index.connections == 0


@pytest.mark.parametrize("way", ["url", "token", "netrc", "uv"])
def test_a_login_reaches_the_index_and_neither_output_nor_cache(
    way, index, publish, cache, monkeypatch, capfd
):
    publish("1.0")
    index.login = f"{SECRET}:" if way == "token" else f"user:{SECRET}/@"
    index.link_query = f"?signature={SECRET}"
    index.ranges = False
    if way == "url":
        monkeypatch.setenv("PIP_INDEX_URL", with_login(index.url, f"user:{SECRET}%2F%40"))
    elif way == "token":
        monkeypatch.setenv("PIP_INDEX_URL", with_login(index.url, SECRET))
    elif way == "netrc":
        with open(os.environ["NETRC"], "w") as netrc:
            netrc.write(f"machine 127.0.0.1 login user password {SECRET}/@\n")
    else:
        monkeypatch.setenv("PIP_INDEX_URL", "")
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"our-index={index.url}")
        monkeypatch.setenv("UV_INDEX_OUR_INDEX_USERNAME", "user")
        monkeypatch.setenv("UV_INDEX_OUR_INDEX_PASSWORD", f"{SECRET}/@")

    assert read() == b"A = 1\n"
    notes = capfd.readouterr().err
    assert "downloading all of" in notes
    kept = [path.read_text(errors="replace") for path in cache.rglob("*") if path.is_file()]
    assert SECRET not in "".join([notes, *kept, *map(str, cache.rglob("*"))])


def test_a_rotated_password_keeps_the_cache_warm(index, publish):
    publish("1.0")
    read(index_url=with_login(index.url, "user:old"))
    assert read(index_url=with_login(index.url, "user:new"), offline=True) == b"A = 1\n"


@pytest.mark.parametrize(
    "url",
    [
        "http://user:{secret}@{host}/simple",
        "http://{secret}@{host}/simple",
        "http://{host}/simple?token={secret}",
        "http://user:{secret}/x@{host}/simple",
        "http://user:{secret}#x@{host}/simple",
        "http://user:[{secret}@{host}/simple",
        "ftp://user:{secret}@{host}/simple",
        "user:{secret}@{host}/simple",
    ],
)
@pytest.mark.parametrize("fault", [Reply(404), Reply(500), Reply(200, b"cut", cut_at=1), Reply(200, b"?")])
def test_no_error_holds_a_secret(url, fault, index):
    url = url.format(secret=SECRET, host=index.base.removeprefix("http://"))
    index.fault = lambda request, reply: fault
    for spec, index_url in [("1.0", url), (url.replace("simple", "vllm-1.0-py3-none-any.whl"), None)]:
        with pytest.raises(PatchkitError) as failure:
            read(spec, index_url=index_url)
        assert SECRET not in "".join(traceback.format_exception(failure.value))


def test_a_redirect_keeps_the_range_and_drops_the_login(index, start_server, publish):
    storage = start_server()
    publish("1.0")
    storage.files = index.files
    index.login = f"user:{SECRET}"
    index.fault = lambda request, reply: (
        reply.status == 206 and Reply(302, headers={"Location": storage.base + request.target})
    )
    assert read(index_url=with_login(index.url)) == b"A = 1\n"
    assert {("Range" in seen.headers, "Authorization" in seen.headers) for seen in storage.requests} == {
        (True, False)
    }


@pytest.mark.parametrize("variable", ["PIP_PROXY", "http_proxy"])
def test_a_proxy_is_used_and_its_password_is_not_shown(variable, index, start_server, publish, monkeypatch):
    proxy = start_server()
    publish("1.0", to=proxy)
    monkeypatch.setenv(variable, with_login(proxy.base))
    assert read() == b"A = 1\n"
    assert proxy.requests[0].target == f"{index.url}/vllm/"
    assert "Proxy-Authorization" in proxy.requests[0].headers
    proxy.stop()
    with pytest.raises(PatchkitError, match="the proxy failed") as failure:
        read("latest")
    assert SECRET not in str(failure.value)


@pytest.fixture
def start_tls(start_server, publish, tmp_path, monkeypatch):
    """Makes the default index one whose certificate comes from the private authority in `ca.pem`."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")

    def start(name="127.0.0.1", clients=ssl.CERT_NONE):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name).configure_cert(context)
        authority.configure_trust(context)
        context.verify_mode = clients
        server = start_server(tls=context)
        publish("1.0", to=server)
        monkeypatch.setenv("PIP_INDEX_URL", server.url)

    return start


@pytest.mark.parametrize("variable", ["PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "PIP_TRUSTED_HOST"])
def test_a_private_certificate_needs_its_ca_or_a_trusted_host(variable, start_tls, tmp_path, monkeypatch):
    start_tls()
    monkeypatch.setenv("PIP_TRUSTED_HOST", "127.0.0.1:1")
    with pytest.raises(PatchkitError, match=r"certificate is not trusted.*PIP_CERT"):
        read()
    monkeypatch.setenv(variable, "127.0.0.1" if "HOST" in variable else str(tmp_path / "ca.pem"))
    assert read() == b"A = 1\n"


def test_a_certificate_for_another_name_is_refused(start_tls, tmp_path, monkeypatch):
    start_tls("another.test")
    monkeypatch.setenv("PIP_CERT", str(tmp_path / "ca.pem"))
    with pytest.raises(PatchkitError, match=r"not trusted.*mismatch"):
        read()


def test_a_client_certificate(start_tls, tmp_path, monkeypatch):
    start_tls(clients=ssl.CERT_REQUIRED)
    monkeypatch.setenv("PIP_CERT", str(tmp_path / "ca.pem"))
    with pytest.raises(PatchkitError, match="cannot fetch"):
        read()
    monkeypatch.setenv("PIP_CLIENT_CERT", str(tmp_path / "lost.pem"))
    with pytest.raises(PatchkitError, match=r"cannot load the certificates in .*lost\.pem"):
        read()
    monkeypatch.setenv("PIP_CLIENT_CERT", str(tmp_path / "client.pem"))
    assert read() == b"A = 1\n"
