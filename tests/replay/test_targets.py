"""Choosing targets. Nothing here opens a socket."""

import pytest

from replaykit.errors import InputError
from replaykit.replay.targets import parse_target, resolve_targets
from replaykit.workload.load import load_workload
from tests.support.raw_server import write_workload


def resolve(tmp_path, service, *urls, **options):
    step = "- {step: s, http: GET /, expect: {status: 200}}"
    workload = load_workload(write_workload(tmp_path, step, service=service))
    return resolve_targets(workload, urls, **options)["app"]


@pytest.mark.parametrize(
    "url", ["https://shop.test", "http://SHOP.test.:8080", "app=ws://shop.test"]
)
def test_the_captured_host_needs_consent(tmp_path, url):
    service = "captured_from: https://shop.test"
    with pytest.raises(InputError, match="--allow-captured-host"):
        resolve(tmp_path, service, url)
    assert resolve(tmp_path, service, url, allow_captured_host=True).host.startswith("shop.test")


@pytest.mark.parametrize("url", ["http://127.0.0.1:81", "http://localhost", "http://[::1]:81"])
def test_loopback_needs_none(tmp_path, url):
    assert resolve(tmp_path, f'captured_from: "{url}"', url).url == url


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("http://127.0.0.1:8080", True),
        ("https://a.staging.test:443", True),
        ("https://a.staging.test:444", False),
        ("http://a.staging.test", False),
        ("https://a.staging.test.other.test", False),
    ],
)
def test_allow_list(tmp_path, url, allowed):
    service = 'allow: ["http://127.0.0.1:*", "https://*.staging.test"]'
    if allowed:
        assert url.startswith(resolve(tmp_path, service, url).url)
    else:
        with pytest.raises(InputError, match="does not allow"):
            resolve(tmp_path, service, url)


def test_a_named_target_wins_and_host_and_sni_are_apart(tmp_path):
    names = {"hosts": ["shop.test:8443"], "server_names": ["app=edge.test"]}
    target = resolve(tmp_path, "", "http://a.test", "app=https://b.test", **names)
    assert (target.host, target.origin) == ("b.test", "https://shop.test:8443")
    assert target.server_name == "edge.test"


@pytest.mark.parametrize(
    "urls",
    [
        ["shop.test"],
        ["http://"],
        ["http://a b"],
        ["http://a.test:99999"],
        ["http://a.test/path"],
        ["http://ann:hush@a.test"],
        ["redis://:hush@a.test"],
        ["other=http://a.test"],
        ["http://a.test", "http://b.test"],
    ],
)
def test_bad_targets_are_refused_without_quoting_them(tmp_path, urls):
    with pytest.raises(InputError) as caught:
        resolve(tmp_path, "", *urls)
    assert "hush" not in str(caught.value)


def test_a_password_stays_out_of_the_stored_url():
    target = parse_target("postgres://ann:hu%40sh@db.test/shop")
    assert (target.url, target.password, target.path) == ("postgres://db.test", "hu@sh", "shop")
    assert "hu@sh" not in repr(target)
