import base64
import ipaddress
import json
import random
import re
import uuid
from datetime import date, datetime, timedelta
from pathlib import Path

import phonenumbers
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import iban, luhn

from replaykit.detect import lexicon
from replaykit.detect.names import Role, fold
from replaykit.detect.values import Kind, classify
from replaykit.sanitize.standins import memory
from replaykit.sanitize.standins.recognise import is_stand_in
from replaykit.sanitize.standins.table import StandIns


def replaced(texts, key=b"key", role=Role.NONE, reserved=(), spill_dir=Path()):
    table = StandIns(key, spill_dir)
    for text in texts:
        table.observe(text)
    for text in reserved:
        table.reserve(text)
    mapping = {text: table.replace(text, role=role) for text in texts}
    assert all(table.replace(text) == new for text, new in mapping.items())
    assert len(set(mapping.values())) == len(mapping)
    table.close()
    return mapping


def one(text, **options):
    return replaced([text], **options)[text]


def outline(text):
    return re.sub("[0-9]", "0", re.sub("[A-Z]", "A", re.sub("[a-z]", "a", text)))


ANY_VALUE = st.one_of(
    st.text(max_size=30),
    st.text("0123456789 .:-+/()eT", max_size=20),
    st.text("abAB01_-.%@", max_size=30),
    st.integers().map(str),
    st.floats(allow_nan=False, allow_infinity=False).map(repr),
    st.emails(),
    st.ip_addresses().map(str),
    st.datetimes().map(datetime.isoformat),
)


@given(st.lists(ANY_VALUE, max_size=30), st.binary(max_size=100), st.sampled_from(Role))
def test_one_to_one_and_repeatable(texts, key, role):
    mapping = replaced(texts, key, role)
    assert mapping == replaced(texts, key, role)
    assert all(old != new for old, new in mapping.items() if re.search("[A-Za-z1-9]", old))


@given(st.text(st.characters(exclude_characters="@%0123456789:", exclude_categories=["Cs"])))
def test_text_keeps_its_size_and_spacing(text):
    new = one(text)
    assert len(new.encode()) == len(text.encode())
    assert [c.isspace() for c in new] == [c.isspace() for c in text]


@given(st.integers(-(10**30), 10**30) | st.floats(-1e6, 1e6).filter(lambda n: abs(n) > 0.001))
def test_json_number_stays_one(number):
    text = json.dumps(number)
    new = one(text)
    assert outline(new) == outline(text)
    assert json.dumps(json.loads(new)) == new


def test_key_changes_every_stand_in():
    texts = ["1234567", "Jane Doe", "jane@corp.example", str(uuid.UUID(int=5)), "SKU-123456"]
    first, second = replaced(texts, b"one"), replaced(texts, b"two")
    assert all(first[text] != second[text] for text in texts)


def test_full_space_is_permuted_within_each_length():
    texts = [str(n) for n in range(1, 10_000)] + [f"{n:03}" for n in range(100)]
    mapping = replaced(texts)
    assert set(mapping.values()) == set(texts)
    assert all(old != new and len(old) == len(new) for old, new in mapping.items())
    assert len({int(new) - int(old) for old, new in mapping.items()}) > 1000


def test_roomy_space_avoids_captured_values():
    texts = [str(n) for n in range(10_000, 22_000)]
    assert set(replaced(texts).values()).isdisjoint(texts)


def test_reserved_values_are_never_issued():
    kept = [str(n) for n in range(10, 60)] + list("ABCDEFGHIJKLM")
    texts = [str(n) for n in range(58, 100)] + list("NOPQRSTUVWXYZ")
    assert set(replaced(texts, reserved=kept).values()).isdisjoint(kept)


def test_spilled_table_is_consistent_and_holds_no_original(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "EXACT_ENTRIES", 50)
    monkeypatch.setattr(memory, "STORE_BYTES", 5000)
    texts = [f"person{n}@corp.example" for n in range(1000)]
    table = StandIns(b"key", tmp_path)
    for text in texts:
        table.observe(text)
    first = [table.replace(text) for text in texts]
    assert first == [table.replace(text) for text in texts]
    assert len(set(first)) == len(texts)
    assert all(map(table.was_captured, texts)) and not any(map(table.was_captured, first))
    (spill,) = tmp_path.iterdir()
    assert b"corp.example" not in spill.read_bytes()
    table.close()
    assert not spill.exists()


def test_no_stand_in_holds_a_captured_name():
    names = sorted({n for n in lexicon.locale_names("en_US") if len(n) > 3})[::2]
    captured = {fold(name) for name in names}
    for new in replaced([name.upper() for name in names], role=Role.PERSONAL).values():
        assert not any(name in fold(new) for name in captured)


@pytest.mark.parametrize("text", ["Zoë Müller", "Иван Петров", "山田太郎", "김민수", "Γιώργος"])
def test_names_keep_their_script(text):
    new = one(text)
    assert new != text and new.istitle() == text.istitle()
    assert [ord(c) > 0x2E80 for c in new] == [ord(c) > 0x2E80 for c in text]
    assert len(new.encode()) == len(text.encode())


def test_undecodable_bytes_become_ascii():
    assert re.fullmatch("[a-z]{4}", one("a\udc80\udcffb"))


@pytest.mark.parametrize("text", ["jo.doe@web.de", "a.b+c@mail.big-company.co.uk", "jörg@gmx.net"])
def test_email(text):
    new = one(text)
    assert re.fullmatch(r"[a-z]+([.+][a-z]+)*@([a-z]+\.)?(example\.(com|net|org)|test)", new)
    assert len(new) == len(text.encode())


@pytest.mark.parametrize(
    "layout", ["+1 (415) 23{}-{}{}{}{}", "+4479111{}{}{}{}{}", "+33 6 12 3{} {}{} {}{}",
               "+49 30 123{}{}{}{}{}", "+61 2 912{} {}{}{}{}", "+34 612 3{}{} {}{}{}"],
)  # fmt: skip
def test_phones_are_valid_and_fictional(layout):
    for old, new in replaced([layout.format(*str(n)) for n in range(10_000, 10_100)]).items():
        assert outline(new) == outline(old)
        assert phonenumbers.is_valid_number(phonenumbers.parse(new))
        assert is_stand_in(new)


def test_more_phones_than_the_fictional_range_holds():
    assert all(map(is_stand_in, replaced([f"+1415{n}" for n in range(2340000, 2346000)]).values()))


@pytest.mark.parametrize("text", ["4556 7375 8689 9855", "5425233430109903", "374245455400126"])
def test_card(text):
    new = one(text)
    assert outline(new) == outline(text) and new[0] == text[0]
    assert luhn.is_valid(new.replace(" ", ""))
    assert is_stand_in(new) and not is_stand_in(text)


@pytest.mark.parametrize(
    "text",
    ["DE89370400440532013000", "GB82 WEST 1234 5698 7654 32", "ES9121000418450200051332",
     "NO9386011117947", "BE68539007547034"],
)  # fmt: skip
def test_iban(text):
    new = one(text)
    assert outline(new) == outline(text) and iban.is_valid(new)
    assert is_stand_in(new) and not is_stand_in(text)


@given(st.uuids(version=4) | st.uuids(version=1))
def test_uuid_keeps_its_version(value):
    new = one(str(value))
    assert uuid.UUID(new).version == value.version and is_stand_in(new)


@given(st.ip_addresses())
def test_ip_leads_nowhere(address):
    new = ipaddress.ip_address(one(str(address)))
    assert new.version == address.version and not new.is_global


@pytest.mark.parametrize("size", range(40, 48))
def test_jwt_decodes_and_keeps_its_size(size):
    def encoded(text):
        return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")

    text = ".".join(map(encoded, ['{"alg":"RS256"}', json.dumps({"name": "n" * size}), "s" * size]))
    new = one(text)
    header, claims, _ = (base64.urlsafe_b64decode(part + "==") for part in new.split("."))
    assert json.loads(header)["alg"] and list(json.loads(claims)) == ["sub"]
    assert len(new) == len(text) and is_stand_in(new)


def test_tokens_keep_their_alphabet_but_no_provider_prefix():
    rng = random.Random(1)
    digest, tail = rng.randbytes(20).hex(), base64.b32encode(rng.randbytes(15)).decode()
    assert re.fullmatch("[0-9a-f]{40}", one(digest))
    assert one(f"cus_{tail}").startswith("cus_")
    assert "live" not in one("sk_" + f"live_{tail}")
    assert is_stand_in(one(digest)) and not is_stand_in(digest)


def test_password_is_marked():
    new = one("Winter!2031", role=Role.PASSWORD)
    assert outline(new) == "Aaaaaa!0000" and is_stand_in(new)
    assert is_stand_in(one("пароль", role=Role.PASSWORD))


@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"])
def test_recent_dates_keep_their_order_and_avoid_captured_days(layout):
    days = [(date(2025, 1, 13) + timedelta(n)).strftime(layout) for n in range(15)]
    days += [(date(2025, 2, 2) + timedelta(n)).strftime(layout) for n in range(30)]
    new = list(replaced(days).values())
    assert new == sorted(new, key=lambda text: datetime.strptime(text, layout))
    assert set(new).isdisjoint(days)


@pytest.mark.parametrize(
    "layout", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d", "%d%m%Y", "%d %B %Y"]
)
def test_birth_dates_stay_valid_and_share_no_shift(layout):
    days = [datetime(1970, 1, 1) + timedelta(37 * n) for n in range(200)]
    mapping = replaced([day.strftime(layout) for day in days])
    moved = [datetime.strptime(new, layout) for new in mapping.values()]
    assert set(mapping.values()).isdisjoint(mapping)
    assert len({new - old for old, new in zip(days, moved, strict=True)}) > 100


def test_address_and_file_name_still_look_like_one():
    assert classify(one("12 Orchard Lane")) is Kind.ADDRESS
    assert re.fullmatch(r"[A-Z][a-z]{3}_[A-Z][a-z]{2}\.pdf", one("Jane_Doe.pdf"))


def test_free_text_loses_every_word_and_shares_stand_ins():
    note = "Please write to jane@corp.example about your dialysis, or ring 415-234-5678."
    mapping = replaced([note, "jane@corp.example", "415-234-5678"])
    assert mapping["jane@corp.example"] in mapping[note]
    assert mapping["415-234-5678"] in mapping[note]
    words = set(re.findall("[a-z]+", note.lower())) - {"example"}
    assert words.isdisjoint(re.findall("[a-z]+", mapping[note].lower()))


@given(st.ip_addresses(), st.integers(0, 128), st.booleans())
def test_a_network_stays_a_network(address, length, is_network):
    given = ipaddress.ip_interface(f"{address}/{min(length, address.max_prefixlen)}")
    text = str(given.network if is_network else given)
    new = one(text)
    made = (ipaddress.ip_network if is_network else ipaddress.ip_interface)(new)
    assert new != text and made.version == given.version and is_stand_in(new)
    assert given.network.prefixlen <= 8 or new.endswith(f"/{given.network.prefixlen}")
