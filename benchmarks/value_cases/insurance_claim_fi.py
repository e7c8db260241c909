"""A policyholder files a claim, in Finnish: free text, relatives, a recovery page and OData."""

HOST = "oma.turvavakuutus.example"
FILE = "vahinko Marjatta Kuusisto.har"
HOP = {"X-Forwarded-Proto": "https", "Prefer": "return=minimal", "X-Api-Version": "2024-09-01"}
PROFILE = {
    "username": "lumikko",
    "asiakas": {"etunimi": "Marjatta", "sukunimi": "Kuusisto"},
    "tenant": "kuusiston-tila",
}
REQUESTS = [
    ("GET /api/v3/istunto", {"reply": PROFILE}),
    "GET /api/v3/asiakkaat/lumikko/vakuutukset?sort=oldest&lang=sv-FI",
    "GET /kuusiston-tila/api/v3/laskut?tila=OVERDUE_30D&dateFormat=dd.MM.yyyy",
    "GET /api/v3/ohjeet?haku=avioero",
    "GET /api/v3/ohjeet?q=miscarriage",
    (
        "GET /odata/Vahingot?$filter=Vastapuoli eq 'Rautakorpi' and Summa gt 500&$orderby=Luotu desc&$select=Id,Tila",
        {"headers": HOP},
    ),
    (
        "POST /api/v3/vahingot",
        {
            "headers": HOP,
            "json": {
                "laji": "WATER_DAMAGE_L2",
                "kuvaus": "poikani sammui kylpyyn humalassa",
                "todistaja": "Eero Lepistö",
                "vahingoittunut": {"syntynyt": {"paiva": 14, "kuukausi": 9, "vuosi": 1987}},
                "paikka": [61.49812, 23.76089],
                "valuutta": "EUR",
                "timeZone": "Europe/Helsinki",
            },
        },
    ),
    (
        "PUT /api/v3/liitteet/psykiatrin lausunto.pdf",
        {"text": "x", "headers": {"Content-Range": "bytes 0-0/1"}},
    ),
    ("POST /api/v3/muistutukset", {"json": {"ajastus": "0 7 * * MON-FRI", "otsikko": "ulosotto"}}),
    "GET /api/v3/korvaukset?kasittelija=tuomo.hiltunen",
    ("POST /api/v3/auth/recover", {"form": {"lemmikki": "biscuit", "grant_type": "password"}}),
]
GONE = [
    "Marjatta",
    "Kuusisto",
    "lumikko",
    "kuusiston-tila",
    "avioero",
    "miscarriage",
    "Rautakorpi",
    "humalassa",
    "Lepistö",
    ("vuosi", 1987),
    "61.49812",
    "23.76089",
    "psykiatrin",
    "ulosotto",
    "hiltunen",
    "biscuit",
]
STAY = [
    "oldest",
    "sv-FI",
    "OVERDUE_30D",
    "dd.MM.yyyy",
    "Vastapuoli eq",
    "Luotu desc",
    "Id,Tila",
    "return=minimal",
    "2024-09-01",
    "WATER_DAMAGE_L2",
    "EUR",
    "bytes 0-0/1",
    "0 7 * * MON-FRI",
    "vakuutukset",
]
