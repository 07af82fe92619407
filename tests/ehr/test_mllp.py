import socket
import ssl
import time

import pytest

from sleepbounds import api
from sleepbounds.ehr.failures import EhrError, RefusedError, TransientError
from sleepbounds.ehr.mllp import MAX_ACK_BYTES, send
from tests.support.hl7_messages import oru, read
from tests.support.hl7_peers import HOST, ack_2_3_1, certificate, framed, medplum_receiver, scripted_receiver


def ack(code="AA", control_id="M1", rest=""):
    header = "MSH|^~\\&|EHR|HOSP|SB|LAB|20260302120000+0000||ACK^R01^ACK|A1|P|2.5.1"
    return framed(f"{header}\rMSA|{code}|{control_id}{rest}\r".encode("latin-1"))


def failure_of(port, **options):
    """The kind of error and its reason, or two Nones if the message is accepted."""
    try:
        send(oru(), HOST, port, **options)
    except EhrError as error:
        return type(error), str(error)
    return None, None


def failure_after(answer):
    with scripted_receiver(lambda connection: connection.sendall(answer)) as port:
        return failure_of(port)


def test_medplums_receiver_reads_and_acknowledges_a_result():
    message = api.as_hl7(api.analyze(read(oru())))
    with medplum_receiver() as (port, next_message):
        send(message, HOST, port)
        values = {fields[3].split("^")[0]: fields[5] for fields in next_message() if fields[0] == "OBX"}
    assert values["69990-0"] == "13.50"
    _, lower, _, upper = values["ahi-interval"].split("^")
    assert float(lower) < 13.5 < float(upper)


@pytest.mark.parametrize(
    ("code", "outcome"),
    {
        "AA": None,
        "CA": None,
        "AR": TransientError,
        "CE": TransientError,
        "AE": RefusedError,
        "CR": RefusedError,
    }.items(),
)
def test_each_acknowledgement_code_has_its_outcome(code, outcome):
    assert failure_after(ack(code))[0] is outcome


def test_an_acknowledgement_that_arrives_in_pieces_is_read_whole():
    def respond(connection):
        answer = ack()
        for piece in (answer[:1], answer[1:30], answer[30:-1], answer[-1:]):
            connection.sendall(piece)
            time.sleep(0.05)

    with scripted_receiver(respond) as port:
        assert failure_of(port) == (None, None)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (ack(control_id="M2"), "for another message"),
        (ack("OK"), "no known code"),
        (b"", "closed before"),
        (ack()[:-5], "closed before"),
        (framed(oru()), "not an HL7 acknowledgement"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "not an HL7 acknowledgement"),
        (ack(rest="|" + "x" * MAX_ACK_BYTES), "not an HL7 acknowledgement"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nothing_but_the_messages_own_acknowledgement_counts(answer, reason):
    kind, text = failure_after(answer)
    assert kind is TransientError
    assert reason in text


def test_a_receiver_that_trickles_for_ever_is_timed_out():
    def respond(connection):
        connection.sendall(b"\x0b")
        while True:
            connection.sendall(b"M")
            time.sleep(0.02)

    with scripted_receiver(respond) as port:
        assert failure_of(port, timeout_s=0.3) == (TransientError, "no acknowledgement within 0.3 s")


def test_a_receiver_that_is_down_means_retry():
    with socket.socket() as unused:
        unused.bind((HOST, 0))
        assert failure_of(unused.getsockname()[1])[0] is TransientError


def test_the_receivers_text_stays_out_of_the_reason():
    answer = ack("AE", rest="|M\xfcller 12345 unknown\rERR|||204^M\xfcller^HL70357|E")
    assert failure_after(answer) == (RefusedError, "the receiver answered AE with error 204")


@pytest.mark.parametrize(("trusted", "outcome"), [("ehr", None), ("other", TransientError)])
def test_tls_checks_the_receivers_certificate(tmp_path, trusted, outcome):
    files = {name: certificate(tmp_path, name) for name in ("ehr", "other")}
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(files["ehr"])
    with scripted_receiver(lambda connection: connection.sendall(ack()), server) as port:
        kind, _ = failure_of(port, tls=ssl.create_default_context(cafile=files[trusted]))
    assert kind is outcome


@pytest.mark.parametrize(
    ("error", "outcome"),
    [(203, RefusedError), (200, RefusedError), (206, TransientError), (207, TransientError)],
)
def test_a_rejection_of_the_kind_of_message_is_permanent_in_any_version(error, outcome):
    answers = (
        ack_2_3_1("AR", "M1", error),
        ack("AR", rest=f"||||{error}"),
        ack("AR", rest=f"\rERR|||{error}|E"),
    )
    for answer in answers:
        assert failure_after(answer) == (outcome, f"the receiver answered AR with error {error}")
