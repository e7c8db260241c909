import subprocess
import sys

from tests.support.runner import TOKEN, running_runner, running_target, write_config

CHECKS = (
    "not_a_server_error", "status_code_conformance", "content_type_conformance",
    "response_schema_conformance", "negative_data_rejection", "ignored_auth",
    "unsupported_method",
)  # fmt: skip


def test_generated_requests_find_no_server_error(tmp_path):
    with running_target() as target:
        # `smoke` is the description's own example, so some generated submissions are accepted.
        scenarios = {"smoke": {"workload": "ping.yaml"}}
        config = write_config(tmp_path, target.url, {"queue": 2, "lease": "1s"}, scenarios)
        with running_runner(config) as runner:
            command = [
                sys.executable, "-m", "schemathesis.cli", "run", f"{runner.url}/openapi.json",
                "--header", f"Authorization: Bearer {TOKEN}", "--checks", ",".join(CHECKS),
                "--phases", "examples,coverage,fuzzing", "--max-examples", "15", "--seed", "1",
                "--generation-database", "none", "--suppress-health-check", "all", "--no-color",
            ]  # fmt: skip
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            assert runner.runs("scenario=smoke")
