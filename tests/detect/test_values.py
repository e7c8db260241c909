import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.detect.spans import find_values
from replaykit.detect.values import VETOED, Kind, classify, holds_vetoed

EXAMPLES = {
    Kind.EMPTY: ["", "  "],
    Kind.BOOLEAN: ["true", "Off", "null"],
    Kind.INTEGER: ["0", "-5", "007", "12345678"],
    Kind.DECIMAL: ["19.90", "2.1", "1e-5"],
    Kind.LONG_NUMBER: ["123456789", "512-34-5678", "1700000000", "123.456.789-09"],
    Kind.CARD: ["4111 1111 1111 1111", "378282246310005"],
    Kind.IBAN: ["DE89370400440532013000", "GB82 WEST 1234 5698 7654 32"],
    Kind.PHONE: ["+1 (415) 555-0134", "+442079460123", "030 23125123", "415.555.0134"],
    Kind.EMAIL: ["a.b+c@example.com", "jörg@müller.example"],
    Kind.UUID: ["123e4567-e89b-42d3-a456-426614174000"],
    Kind.IP: ["192.0.2.7", "::1", "2001:db8::8a2e:370:7334"],
    Kind.DATE: ["2025-03-04", "19870412", "4. März 1987", "12:30", "04/12/87", "1987年4月12日"],
    Kind.COORDINATE: ["48.123456", "-122.4194", "48.85,2.3522"],
    Kind.ADDRESS: [
        "12 Mill Lane", "Hauptstraße 5", "12 rue de la Paix", "Calle Mayor 5", "SW1A 1AA",
        "ул. Ленина, д. 5", "東京都港区芝公園4丁目",
    ],
    Kind.TOKEN: ["01ARZ3NDEKTSV4RRFFQ69G5FAV", "507f1f77bcf86cd799439011", "cus_9sK2xQ7bLw0Zt4"],
    Kind.VERSION: ["4.12.0", "v2", "1.0.0-rc.1"],
    Kind.CODE: ["SKU-123456", "a1b2c3"],
    Kind.WORDS: [
        "price_asc", "-created_at", "net30", "AWS4-HMAC-SHA256", "en-US", "Jane Doe",
        "getUserProfileByIdV2", "XMLHttpRequest", "山田太郎",
    ],
    Kind.TEXT: ["Please leave it next door, thank you very much!", "text/html"],
}  # fmt: skip


@pytest.mark.parametrize(("kind", "text"), [(k, t) for k, ts in EXAMPLES.items() for t in ts])
def test_kind(kind, text):
    assert classify(text) is kind
    assert holds_vetoed(text) == (kind in VETOED)


@pytest.mark.parametrize(
    "value",
    [text for kind in sorted(VETOED) for text in EXAMPLES.get(kind, ()) if len(text) > 5],
)
def test_vetoed_value_is_found_inside_text(value):
    assert holds_vetoed(f"as we said; {value} (please do not pass it on)")


@pytest.mark.parametrize(
    "header",
    [
        "Mozilla/5.0 (X11; Linux x86_64; rv:135.0) Gecko/20100101 Firefox/135.0",
        "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/120.0.0.0",
        "Dalvik/2.1.0 (Linux; U; Android 13; Pixel 7 Build/TQ3A.230805.001)",
        '"Chromium";v="120.0.6099.109", "Not_A Brand";v="8.0.0.0"',
        "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "multipart/form-data; boundary=----WebKitFormBoundary7MA4YWxkTrZu0gW",
        "en-US,en;q=0.9,de;q=0.8",
    ],
)
def test_protocol_headers_are_not_vetoed(header):
    assert not holds_vetoed(header)


def test_user_agent_does_not_hide_an_address():
    assert holds_vetoed("crawler/1.2 (+mailto:someone@example.com)")
    assert holds_vetoed("app/1.2 device 123e4567-e89b-42d3-a456-426614174000")


@pytest.mark.parametrize(
    "alphabet",
    [
        string.ascii_letters + string.digits,
        "0123456789abcdef",
        string.ascii_letters + "0123456789-_",
    ],
)
def test_random_strings_are_tokens(alphabet):
    rng = random.Random(1)
    tokens = ["".join(rng.choices(alphabet, k=32)) for _ in range(500)]
    assert all(classify(token) in VETOED for token in tokens)


@pytest.mark.parametrize("unit", ["a", "1", "1 ", "a.", "a@", "aB", "1:", "eyJ", "12 Ab ", "é"])
def test_repetitive_text_is_read_in_linear_time(unit):
    text = unit * 50_000 + "\n!"
    assert classify(text) is Kind.TEXT
    assert all(span.end <= len(text) for span in find_values(text))
    assert holds_vetoed(text + " someone@example.com")


@given(st.text() | st.text("0123456789 .:-+/()eE٣²T", max_size=24))
def test_any_text_has_a_kind(text):
    assert holds_vetoed(text) or classify(text) not in VETOED
