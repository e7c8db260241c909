import pytest

from replaykit.errors import InputError
from replaykit.replay.network import Tls
from replaykit.results.model import Invalid
from tests.support.certificates import SERVER_NAME, make_certificates
from tests.support.nginx import running_nginx
from tests.support.programs import replaykit
from tests.support.raw_server import play, write_workload


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    made = make_certificates(folder)
    server = f"""
        ssl_client_certificate {made.ca}; ssl_verify_client optional;
        return 200 "$ssl_client_verify $ssl_server_name $http_host";
    """
    with running_nginx(server, certificate=made.server) as url:
        yield url, made


def expecting(folder, text):
    return write_workload(
        folder, f"- {{step: s, http: GET /, expect: {{status: 200, contains: {text}}}}}"
    )


def test_certificates_are_verified_unless_insecure(tmp_path, site):
    (url, made), path = site, expecting(tmp_path, "NONE")
    refused = play(path, url)
    assert refused.measured.errors_by("kind") == {"tls_error": 1}
    assert [reason.code for reason in refused.invalid] == [Invalid.TARGET_UNREACHABLE]
    for tls in (Tls(ca=made.ca), Tls(insecure=True)):
        total = play(path, url, plan={"tls": tls}).measured.total
        assert (total.failed, total.phases["tls"].count) == (0, 1)


@pytest.mark.parametrize(("name", "exit_code"), [(SERVER_NAME, 0), ("other.test", 4)])
def test_client_certificate_with_host_and_sni(tmp_path, site, name, exit_code):
    url, made = site
    done = replaykit(
        *("replay", expecting(tmp_path, f"SUCCESS {name} www.test"), "--target", url),
        *("--ca", made.ca, "--cert", made.client[0], "--key", made.client[1]),
        *("--host", "www.test", "--sni", name, "--out", tmp_path / "out"),
    )
    assert done.returncode == exit_code, done.stdout + done.stderr


def test_a_key_that_does_not_match_is_bad_input(site):
    _, made = site
    with pytest.raises(InputError, match="cannot load the certificate"):
        Tls(cert=made.client[0], key=made.server[1]).context()
