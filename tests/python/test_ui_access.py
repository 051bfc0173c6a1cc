"""Who can open the UI and the history server, and that no token travels in clear text."""

import os
import sys

import pytest
from conftest import output_of
from ui_kit import fetch, history

TOKEN = "a-token-for-the-tests"
NOBODY = 65534


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def only_certificate(home):
    [certificate] = home.glob(".firesteel/certificates/*.crt")
    return certificate


def status_for_another_user(url):
    program = f"""
import encodings.idna, http.client, os, urllib.parse
url = urllib.parse.urlsplit({url!r})
os.setuid({NOBODY})
connection = http.client.HTTPConnection(url.netloc)
connection.request("GET", url.path + "?" + url.query)
print(connection.getresponse().status)
"""
    return int(output_of(sys.executable, "-c", program))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_on_loopback_another_user_needs_a_token(start, tmp_path):
    sc = start()
    jobs = f"{sc.uiWebUrl}/data/live/jobs"
    assert (fetch(jobs)[0], status_for_another_user(jobs)) == (200, 401)
    sc.stop()
    with history(tmp_path) as url:
        assert (fetch(url)[0], status_for_another_user(f"{url}/")) == (200, 401)

    (tmp_path / "token").write_text(TOKEN)
    sc = start(firesteel_ui_tokenFile=tmp_path / "token")
    assert status_for_another_user(sc.uiWebUrl) == 303


def check_that_it_needs_tls_and_a_token(address, certificate):
    url, token = address.split("/?token=")
    bearer = f"Bearer {token}"
    assert url.startswith("https://")
    assert fetch(url, trusting=certificate)[0] == 401
    assert fetch(url, trusting=certificate, Authorization="Bearer wrong")[0] == 401
    assert fetch(url, trusting=certificate, Authorization=bearer)[0] == 200
    status, text = fetch(url.replace("https", "http"), Authorization=bearer)
    assert status == 400 and "https://" in text


def test_beyond_loopback_both_servers_need_tls_and_a_token(start, home):
    sc = start(firesteel_ui_bindAddress="0.0.0.0", driver_host="localhost")
    certificate = only_certificate(home)
    first_saved = certificate.read_text()
    assert "PRIVATE" not in first_saved
    assert certificate.with_suffix(".key").stat().st_mode & 0o077 == 0
    check_that_it_needs_tls_and_a_token(sc.uiWebUrl, certificate)

    with history(home, "--host=0.0.0.0", "--conf=spark.driver.host=localhost") as address:
        check_that_it_needs_tls_and_a_token(address, certificate)
    assert only_certificate(home).read_text() == first_saved


def test_a_given_certificate_is_used_and_a_bad_one_is_named(start, home):
    start(firesteel_ui_bindAddress="0.0.0.0", driver_host="localhost").stop()
    certificate = only_certificate(home).rename(home / "given.crt")
    [key] = home.glob(".firesteel/certificates/*.key")
    sc = start(firesteel_tls_certificateFile=certificate, firesteel_tls_keyFile=key)
    assert fetch(sc.uiWebUrl, trusting=certificate)[0] == 200
    sc.stop()
    with pytest.raises(Exception, match=r"tls\.certificateFile.*no unencrypted private key"):
        start(firesteel_tls_certificateFile=certificate)
