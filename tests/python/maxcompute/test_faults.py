"""Whatever goes wrong on the wire, no row is lost or repeated, and no secret is shown."""

import signal
import ssl
import subprocess
import threading

import pytest
import trustme
from conftest import BINARY
from standin import StandIn, faults
from standin.tunnel import row_range

from .data import FEATURE_COLUMNS, FEATURES, ROWS, SAMPLE_COLUMNS, SAMPLES, features, samples

EARLIER = {"id": [-1], "city": [0], "cost": [0.0]}
STEPS = "describe list_partitions discover submit instance_state task_state open_download download_state read"
STEPS += " open_upload write upload_state commit"
ANYWHERE = {
    "500": faults.refuse(500, "InternalServerError"),
    "408": faults.gateway(408, b""),
    "gateway": faults.gateway(502),
    "429": faults.refuse(429, "FlowExceeded"),
    "hang_up": faults.hang_up,
    "lose_reply": faults.lose_reply,
    "fail_after_serving": faults.fail_after_serving,
}
IN_A_STREAM = ["cut", "bad_crc", "bad_final_crc", "no_final_crc", "nothing", "half_a_batch", "short_stream"]


@pytest.fixture
def target(standin, source):
    """The table `features`, with an earlier result."""
    return standin.create("features", FEATURE_COLUMNS, ["ds"]).put(EARLIER, "1")


def assert_whole(standin):
    assert standin.table("features").rows("1").to_pylist() == features(ROWS)
    assert not standin.unused_faults()


@pytest.mark.parametrize("name", ANYWHERE)
def test_every_step_outlasts_a_passing_fault(standin, source, run, name):
    for step in STEPS.split():
        standin.inject(step, ANYWHERE[name])
    said = run()
    assert_whole(standin)
    assert ("MaxCompute is throttling" in said) == (name == "429")


@pytest.mark.parametrize("encoding", [None, "deflate", "x-odps-lz4-frame"])
@pytest.mark.parametrize("name", IN_A_STREAM)
def test_a_damaged_download_is_resumed(standin, source, run, name, encoding):
    standin.reply_encoding, standin.batch_rows, standin.chunk_size = lambda accepted: encoding, 100, 1000
    standin.inject("read", getattr(faults, name), getattr(faults, name))
    run()
    assert_whole(standin)
    assert len(standin.seen("read")) > 2 and len(standin.seen("open_download")) == 1


def test_progress_is_kept_and_renews_the_attempts(standin, source, run):
    standin.inject("read", *[faults.miscount(lambda count: min(count, 100))] * 12)
    run("--connections", 1)
    assert_whole(standin)
    assert [row_range(request)[0] for request in standin.seen("read")[:5]] == [0, 100, 200, 256, 356]


@pytest.mark.parametrize("rewritable", [True, False])
@pytest.mark.parametrize("fault", [faults.lose_reply, faults.corrupt_block])
def test_a_block_is_sent_again_under_its_id(standin, target, run, fault, rewritable):
    standin.blocks_can_be_rewritten = rewritable
    standin.inject("write", fault)
    run()
    assert_whole(standin)
    assert [request.query["blockid"] for request in standin.seen("write")] == ["0", "0"]


def test_a_commit_whose_reply_is_lost_is_not_repeated(standin, target, run):
    standin.inject("commit", faults.lose_reply)
    run()
    assert_whole(standin)
    assert len(standin.seen("commit")) == 1


@pytest.mark.parametrize(
    "step, status, code",
    [
        ("open_download", 403, "NoPermission"),
        ("read", 409, "TableModified"),
        ("read", 404, "NoSuchDownload"),
        ("open_upload", 400, "InvalidPartitionSpec"),
        ("write", 400, "MalformedDataStream"),
        ("write", 404, "NoSuchUpload"),
        ("commit", 409, "StatusConflict"),
    ],
)
def test_a_refusal_ends_the_run_and_keeps_the_earlier_rows(standin, target, run, step, status, code):
    standin.inject(step, faults.refuse(status, code))
    said = run(status=1)
    (request,) = standin.seen(step)
    table = SAMPLES if "samples" in request.path else FEATURES
    assert f"error: {table}/ds=1: " in said and f"{code}: injected (HTTP {status}, request id {request.id})" in said
    assert target.rows("1").to_pydict() == EARLIER


@pytest.mark.parametrize(
    "step, fault, message",
    [
        ("write", faults.forget_block, "lacks block 0, so nothing was committed"),
        ("read", faults.miscount(lambda count: count + 1), "more rows than were asked for"),
    ],
)
def test_a_server_that_errs_quietly_is_caught(standin, target, run, step, fault, message):
    standin.inject(step, fault)
    assert message in run(status=1)
    assert target.rows("1").to_pydict() == EARLIER


def test_ctrl_c_ends_a_wait(standin, target, run, tmp_path):
    throttled = threading.Event()

    def throttle(request, serve):
        throttled.set()
        return ANYWHERE["429"](request, serve)

    standin.inject("write", *[throttle] * 100)
    command = [BINARY, "run", "--config", "fg.json", "--input", SAMPLES, "--output", FEATURES]
    with subprocess.Popen(command, cwd=tmp_path, env=standin.environment() | {"HOME": tmp_path}) as process:
        assert throttled.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert target.rows("1").to_pydict() == EARLIER


def test_the_service_gets_v4_and_the_tunnel_v2(standin, source, run):
    standin.region, standin.token, standin.quota = "cn-test", "dummy_token", "dummy_quota"
    run()
    assert_whole(standin)
    assert {(request.side, request.signature) for request in standin.requests} == {("service", 4), ("tunnel", 2)}


def test_an_endpoint_without_v4_gets_v2(standin, source, run):
    run(env={"ODPS_REGION_NAME": "cn-test", "ODPS_TUNNEL_ENDPOINT": standin.tunnel_endpoint})
    assert_whole(standin)
    assert [request.signature for request in standin.requests].count(4) == 1
    assert not standin.seen("discover")


def test_keys_come_from_the_usual_file_and_nowhere_by_default(standin, source, run, tmp_path):
    unset = dict.fromkeys(standin.environment(), "")
    assert "set ALIBABA_CLOUD_ACCESS_KEY_ID and ALIBABA_CLOUD_ACCESS_KEY_SECRET" in run(env=unset, status=1)
    assert "set ODPS_ENDPOINT" in run(env={"ODPS_ENDPOINT": ""}, status=1)
    settings = f"access_id={standin.access_id}\naccess_key={standin.secret}\nend_point={standin.endpoint}\n"
    (tmp_path / ".odps_config.ini").write_text(settings)
    run(env=unset)
    assert_whole(standin)


def test_secrets_are_not_printed(standin, source, run):
    said = run(env={"ALIBABA_CLOUD_SECURITY_TOKEN": "dummy_token"}, status=1)
    said += run(env={"ALIBABA_CLOUD_ACCESS_KEY_SECRET": "dummy_wrong"}, status=1)
    assert "wrong STS token ***" in said and "SignatureNotMatch" in said and "dummy_" not in said


def test_tls_certificates_are_checked(run, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with StandIn(context) as secure:
        secure.create("samples", SAMPLE_COLUMNS, ["ds"]).put(samples(ROWS), "1")
        assert "certificate" in run(env=secure.environment(), status=1)
        assert not secure.requests
        run(env=secure.environment() | {"SSL_CERT_FILE": "ca.pem"})
        assert_whole(secure)
