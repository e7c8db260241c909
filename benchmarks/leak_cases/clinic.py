"""A patient portal, recorded by one person. A case file for check_leaks."""

import string

from leakcheck.mint import HEX
from leakcheck.model import (
    Base64,
    Capture,
    Form,
    GraphQL,
    Gzip,
    Json,
    Keep,
    Multipart,
    Request,
    Session,
    Text,
    Token,
    Upload,
    Url,
    Xml,
    route,
)  # fmt: skip

HOST = "portal.clinic.test"
ORIGIN = f"https://{HOST}"
COMPLAINTS = (
    ["sharp", "dull", "burning", "constant"],
    ["pain in the", "swelling of the", "numbness in the"],
    ["left knee", "lower back", "right wrist", "upper chest"],
)
RESULTS = (
    "query LabResults { results(subject: %s, born: %s, last: %s, status: FINAL) "
    "{ edges { node { id value unit } } } }"
)
REFILL = "mutation Refill($input: RefillInput!) { refill(input: $input) { id state } }"


def keeps(**values):
    return {name: Keep(value) for name, value in values.items()}


def complaint(mint):
    return mint.note("Told Dr {name} about the {phrase}.", *COMPLAINTS)


def arrival(mint, patient, chart):
    invite = Url(ORIGIN, ["invite", mint.secret("invitation", length=22)], {"for": mint.handle()})
    return [
        Request("home", "GET", route("/portal/home"), headers={"Referer": invite}),
        Request(
            "sign in", "POST", route("/portal/session"),
            body=Form({"j_username": mint.login(), "j_password": mint.password(),
                       "otp": mint.secret("code", length=8, alphabet="23456789"),
                       **keeps(realm="patients", remember="on")}),
            response={"patient": patient, "chart": chart, "greeting": mint.name(),
                      "carers": {mint.handle(): {"id": 1}, mint.handle(): {"id": 2}}},
            set_cookies={"JSESSIONID": mint.secret("session cookie", alphabet=HEX.upper())},
        ),
    ]  # fmt: skip


def reading(mint, patient, chart):
    doctor, surname, born = mint.handle(), mint.name(words=1), mint.birth_date("%d/%m/%Y")
    return [
        Request(
            "search", "GET", route("/fhir/r4/Patient"),
            {"family": surname, "given": mint.name("accented", 1),
             "birthdate": mint.birth_date(), "telecom": mint.phone("07" + "{}" * 9),
             "identifier": Text(["urn:oid:2.16|", mint.national_id("9" + "{}" * 9)]),
             **keeps(_count=50, _sort="-date", _format="json", _summary="true")},
        ),
        Request("chart", "GET", route("/api/v2/patients/{}/charts/{}", patient, chart),
                keeps(include="encounters,observations", view="timeline", pageSize=25)),
        *(
            Request("slots", "GET", route("/api/v2/practitioners/{}/availability", who),
                    keeps(specialty="cardiology", duration=30, mode="in_person", page=page))
            for page, who in enumerate((doctor, mint.handle(), doctor), 1)
        ),
        Request("letter", "GET",
                route("/documents/{}/{}", surname, Text([mint.name(joiner="-"), "-referral.pdf"])),
                {"sig": mint.secret("signature", length=40, alphabet=HEX),
                 **keeps(disposition="inline", documentType="discharge_summary")}),
        Request("pharmacies", "GET", route("/api/v2/pharmacies/near/{}",
                Text([mint.coordinate(), ",", mint.coordinate()])),
                {"addr": mint.street("{name} Close {number}"), **keeps(within="10km", open="now")}),
        Request("results", "POST", route("/graphql"), body=Json({
            "query": GraphQL(RESULTS, [mint.name("cyrillic"), born, Keep(5)]),
        })),
    ]  # fmt: skip


def writing(mint, patient, chart):
    kin, email, room = mint.name(), mint.email(), Token(mint.rng.randint(1000, 9999), "digits")
    return [
        Request(
            "book", "POST", route("/api/v2/appointments"),
            headers={"X-Patient": patient, "X-On-Behalf-Of": mint.handle(),
                     "X-App-Version": Keep("7.3.1"), "X-Platform": Keep("ios")},
            body=Json({
                "patientRef": patient, "roomId": room, "reason": complaint(mint),
                **keeps(department="dermatology", visitType="FOLLOW_UP", priority="routine",
                        lengthMinutes=20, timezone="Europe/London", channel="sms"),
                "escort": {"who": kin, "relation": Keep("parent"), "n": mint.phone()},
                "answers": [{"linkId": Keep("q1"), "a": mint.name(words=1)},
                            {"linkId": Keep("q2"), "a": mint.birth_date("%d %B %Y")},
                            {"linkId": Keep("q3"), "a": mint.birth_date("%Y%m%d")}],
                "notify": {email: [Keep("reminder")], mint.phone("+44 7" + "{}" * 9): []},
                "seenBy": {mint.handle(): True, mint.name(words=1): False},
            }),
            status=201, response={"id": mint.uuid(), "room": room},
        ),
        Request("room", "GET", route("/api/v2/rooms/{}", room), {"with": kin, "cc": email}),
        Request("refill", "POST", route("/graphql"), body=Json({
            "operationName": Keep("Refill"), "query": GraphQL(REFILL),
            "variables": {"input": {"mrn": chart, "drug": mint.handle(), "by": mint.name("cjk"),
                                    **keeps(delivery="PICKUP", quantity=28)}},
        })),
        Request("insure", "PUT", route("/api/v2/patients/{}/coverage", patient), body=Xml(
            "Coverage", [
                Xml("Subscriber", kin, {"dob": mint.birth_date("%m/%d/%Y")}),
                Xml("MemberId", mint.customer_id("")), Xml("Plan", Keep("family")),
                Xml("Pay", mint.card("-"), {"method": Keep("card")}),
                Xml("Extra", Json({"iban": mint.iban("NL", 14), "copay": Keep(15)})),
            ], keeps(status="active"))),
        Request("upload", "POST", route("/api/v2/messages"), body=Multipart({
            "category": Keep("billing"), "subject": complaint(mint),
            "meta": Json({"to": mint.handle(), "urgent": False, "folder": Keep("inbox")}),
            "scan": Upload(Text([mint.name("accented", joiner=" "), ".txt"]),
                           Text([complaint(mint), "\n", mint.street(), "\n"]), "text/plain"),
        })),
        Request("telemetry", "POST", route("/collect"), body=Gzip(Form({
            "ev": Keep("screen_view"), "uid": mint.personal_uuid(), "ip": mint.ipv6(),
            "ctx": Base64(Json({"u": mint.handle(), "screen": Keep("dashboard"),
                                "back": Url(ORIGIN, ["p", mint.handle()], {"e": email})})),
            "k": mint.secret("API key", length=20, alphabet=string.ascii_lowercase),
        })), status=204),
    ]  # fmt: skip


def captures(mint):
    patient, chart = mint.customer_id("PT-"), mint.customer_number()
    requests = [r for stage in (arrival, reading, writing) for r in stage(mint, patient, chart)]
    return [Capture("one-patient", HOST, [Session(mint.ipv4(), requests)])]
