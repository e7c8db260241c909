import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.detect.names import Role, field_role, name_words, singular

FIELDS = {
    Role.PASSWORD: "pw2 passwd pin contraseña password_confirmation new_password1 motDePasse 密码",
    Role.USERNAME: "j_username login log account user Benutzername nom_utilisateur",
    Role.CREDENTIAL: "Authorization X-Api-Key access_token sessionid client_secret JSESSIONID",
    Role.CSRF: "csrftoken csrfmiddlewaretoken X-XSRF-TOKEN authenticity_token _csrf",
    Role.NONCE: "Idempotency-Key X-Request-Id code_verifier nonce traceparent",
    Role.SIGNATURE: "X-Amz-Signature X-Hub-Signature-256 hmac checksum",
    Role.PERSONAL: """firstname user[email] date_of_birth patient.name customer_name card_number
        nom_client fecha_nacimiento Geburtsdatum Krankenversicherungsnummer 氏名 дата_рождения
        address_line_1 zip telefono_casa nazwisko soyadı 전화번호 salary lat passport.number
        telefonnummer hausnr num_secu""",
    Role.SENSITIVE: """blood_type diagnosis_code diagnosis.code medication_name is_pregnant 진단명
        tipo_sangre religion Konfession allergies condition""",
    Role.ID: "id customer_id order_number loyalty_no address_id sku id_pedido patient.id",
    Role.LABEL: "name product_name kernel.name title filename",
    Role.FREE_TEXT: "message q description notes",
    Role.AMOUNT: "page per_page pageSize quantity X-Client-Version max_age",
    Role.TIME: "created_at ts since",
    Role.OPTION: """address_type email_enabled usable_password token_type name_format department
        document_type operationName event_name tipo_documento language Sec-Fetch-User""",
    Role.NONE: "error_log terms_and_conditions f7 X-Requested-With sessions users boarding_pass",
}


@pytest.mark.parametrize(("role", "path"), [(r, p) for r, ps in FIELDS.items() for p in ps.split()])
def test_role(role, path):
    parent, _, name = path.rpartition(".")
    assert field_role(name, parent) is role


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("billingAddress[firstname]", "billing address first name"),
        ("XMLHttpRequest2", "xml http request 2"),
        ("userIDs", "user ids"),
        ("Prénom-d'usage", "prenom d usage"),
        ("csrftoken", "csrf token"),
        ("message", "message"),
    ],
)
def test_name_words(name, words):
    assert name_words(name) == tuple(words.split())


def test_singular():
    plurals = "orders categories addresses boxes people status ids".split()
    assert [singular(word) for word in plurals] == (
        "order category address box person status id".split()
    )


@given(st.text(), st.text())
def test_any_name_has_a_role(name, parent):
    assert field_role(name, parent) in Role
