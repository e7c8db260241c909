"""Payroll and banking with German, Spanish and Japanese field names. A case file for check_leaks.

One capture has cookies and a forwarding header; the other has only a bearer token.
"""

import string
from dataclasses import replace

from leakcheck.model import (
    Base64,
    Capture,
    Form,
    GraphQL,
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

HOST = "lohn.firma.test"
# Each employee has a different pair, by which the sink tells the sessions apart.
TENANTS = ("nord", "sued", "ost", "west", "mitte")
VIEWS = ("kompakt", "liste", "kacheln", "druck", "mobil")
EXCUSES = (["wegen", "nach"], ["meiner", "unserer"], ["Scheidung", "Operation", "Kur", "Pfändung"],
           [f"im Jahr {year}" for year in range(2005, 2025)])  # fmt: skip
TEAM = "query Equipo { equipo(jefe: %s, limite: %s, orden: APELLIDO) { miembros { id } } }"


class Employee:
    def __init__(self, mint, number, shared):
        self.mint, self.number, self.shared = mint, number, shared
        self.staff_no, self.handle = mint.customer_number(), mint.handle()
        self.name, self.iban, self.email = mint.name("accented"), mint.iban(), mint.email()
        self.desk = Token(1000 + 37 * number, "digits")
        self.team = Token(11 + number % 9, "digits")

    def pick(self, *options):
        return Keep(options[self.number % len(options)])

    def german(self):
        mint = self.mint
        return [
            Request("daten", "PUT", route("/personal/mitarbeiter/{}/stammdaten", self.staff_no),
                    body=Json({
                        "persNr": self.staff_no, "anzeige": self.name, "kuerzel": self.handle,
                        "gebDat": mint.birth_date("%d.%m.%Y"), "konto": self.iban,
                        "stId": mint.national_id("6" + "{}" * 10, number=True),
                        "whg": mint.street("{name}straße {number}"),
                        "ruf": mint.phone("0171/" + "{}" * 7), "platzId": self.desk,
                        "stKl": self.pick("I", "III", "IV"), "teamId": self.team,
                        "abteilung": self.pick("Vertrieb", "Einkauf", "Fertigung"),
                        "vertragsart": self.pick("unbefristet", "Teilzeit"),
                        "wochenstunden": self.pick(38.5, 40, 20),
                        "vertreter": {mint.handle(): {"stufe": Keep(1)}},
                        "kinder": {mint.name(words=1): mint.birth_date("%d.%m.%y")},
                    })),
            Request("urlaub", "POST", route("/personal/abwesenheiten/antrag"), body=Form({
                "antrag[art]": self.pick("Urlaub", "Gleitzeit"), "antrag[von]": self.handle,
                "antrag[grund]": mint.note("Frau {name} weiß Bescheid, {phrase}.", *EXCUSES),
                "antrag[übergabe]": mint.name("cyrillic"), "antrag[tage]": self.pick(1, 5),
                "genehmiger": self.shared["bosses"][self.number // 2],
            })),
            Request("profil", "GET", route("/{}/kalender", self.handle), {"kw": self.pick(9, 10)}),
            Request("platz", "GET", route("/teams/{}/plaetze/{}", self.team, self.desk)),
        ]  # fmt: skip

    def spanish(self):
        mint = self.mint
        back = Url(f"https://{HOST}", ["nominas", self.handle], {"correo": self.email})
        return [
            Request("transferencia", "POST", route("/banca/v3/transferencias"), body=Xml("Orden", [
                Xml("Ordenante", self.name, {"dni": mint.national_id("{}" * 8 + "Z")}),
                Xml("Cuenta", self.iban), Xml("Destino", mint.iban("ES", 20)),
                Xml("Divisa", self.pick("EUR", "MXN")), Xml("Tarjeta", mint.card(" ")),
                Xml("Vía", mint.street("Calle {name}, {number}")),
                Xml("Modalidad", self.pick("inmediata", "periódica")),
            ]), headers={"X-Usuario": self.handle, "X-Canal": self.pick("web", "cajero")}),
            Request("nómina", "GET",
                    route("/banca/v3/nominas/{}", Text([self.staff_no, "_2025.pdf"])),
                    {"volver": back, "año": Keep(2025), "titular": self.name,
                     "filtro": Json({"tipo": self.pick("ordinaria", "extra"), "de": self.handle}),
                     "clave": self.shared["key"], "ejercicio": Keep("FY2024-25")}),
            Request("equipo", "POST", route("/graphql"), body=Json({
                "query": GraphQL(TEAM, [self.shared["bosses"][self.number // 2], Keep(200)]),
            })),
        ]  # fmt: skip

    def japanese(self):
        mint = self.mint
        name = mint.name("cjk")
        return [
            Request("申請", "POST", route("/api/経費/申請"), body=Json({
                "申請者": name, "区分": self.pick("交通費", "会議費", "消耗品"),
                "連絡先": mint.phone("090-{}{}{}{}-{}{}{}{}"), "社員番号": self.staff_no,
                "誕生": mint.birth_date("%Y年%m月%d日"), "金額": self.pick(1200, 35000),
                "同席": {mint.name("cjk"): True}, "個人番号": mint.national_id("{}" * 12),
                "付記": Base64(Json({"宛先": self.email, "状態": Keep("下書き")}), urlsafe=True),
            }), response={"受付": mint.uuid(), name: {"承認": mint.name("cjk")}}),
            Request("人", "GET", route("/api/社員/{}", name), {"並び": self.pick("昇順", "降順")}),
            Request("領収書", "POST", route("/api/経費/領収書"), body=Multipart({
                "種別": self.pick("pdf", "csv"), "担当": name,
                "添付": Upload(Text([name, "_領収書.csv"]),
                             Text(["氏名;口座\n", name, ";", self.iban, "\n"]), "text/csv"),
            })),
        ]  # fmt: skip

    def session(self, marked):
        address = self.mint.ipv4()
        query = {"mandant": self.pick(*TENANTS), "ansicht": Keep(VIEWS[self.number // 5])}
        headers = {"User-Agent": "okhttp/4.12.0"}
        cookies = {}
        if marked:
            headers["X-Forwarded-For"] = address
            cookies = {"sitzung": self.mint.secret("session cookie"), "wer": self.handle}
        else:
            headers["Authorization"] = Text(["Bearer ", self.mint.secret("token")])
        requests = [
            replace(r, query=r.query | query, headers=headers | r.headers, cookies=cookies)
            for r in self.german() + self.spanish() + self.japanese()
        ]
        return Session(address, requests)


def captures(mint):
    shared = {
        "bosses": [mint.name() for _ in range(13)],
        "key": mint.secret("API key", length=24, alphabet=string.ascii_uppercase + string.digits),
    }
    return [
        Capture(name, HOST, [Employee(mint, n, shared).session(marked) for n in range(25)])
        for name, marked in (("payroll", True), ("payroll-tokens", False))
    ]
