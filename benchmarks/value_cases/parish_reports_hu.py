"""A parish clerk's reports, in Hungarian: SQL and Lucene with people in their literals, and a page's script."""

HOST = "iroda.plebania.example"
PAGE = (
    '<html><script>window.APP = {"login": "harangozo", "tenant": "szentkut"};</script>'
    '<form action="/jelentes"><select name="nezet"><option value="havi">Havi</option>'
    '<option value="negyedeves">Negyedéves</option></select></form></html>'
)
SQL = (
    "SELECT date_trunc('month', befizetve) AS honap, sum(osszeg) FROM adomanyok a "
    "LEFT JOIN hivek h ON h.id = a.hivo_id WHERE h.vezeteknev = 'Szentgyörgyi' "
    "AND a.megjegyzes ILIKE '%tartozás%' GROUP BY 1 ORDER BY honap DESC"
)
REQUESTS = [
    ("GET /", {"reply": PAGE}),
    "GET /jelentes?nezet=negyedeves",
    "GET /t/szentkut/naptar/harangozo.ics",
    ("GET /api/beallitasok", {"headers": {"User-Agent": "PlebaniaDesk/4.2 (harangozo; Windows)"}}),
    ("POST /api/lekerdezes", {"json": {"sql": SQL, "formatum": "csv", "datum": "%Y-%m-%d %H:%M"}}),
    (
        "POST /api/kereso/_search",
        {"json": {"query": {"query_string": {"query": 'csalad:"Bodnár" AND ev:[2019 TO 2024]'}}}},
    ),
    "GET /api/anyakonyv?keres=örökbefogadás",
    "GET /api/anyakonyv?search=annulment&order=ascending",
    (
        "POST /api/latogatasok",
        {
            "json": {
                "beteg": "Özvegy Halmosné",
                "jegyzet": "haldoklik",
                "note": "drinks again",
                "felelos": "pkovacs",
                "allapot": "SCHEDULED_24H",
            }
        },
    ),
    (
        "POST /api/tarolo",
        {
            "type": "application/x-amz-json-1.1",
            "text": '{"Limit":25}',
            "headers": {"X-Amz-Target": "Kinesis_20131202.ListStreams"},
        },
    ),
    (
        "POST /api/hivek/31",
        {"json": {"nev": "Tihamér"}, "headers": {"X-HTTP-Method-Override": "PATCH"}},
    ),
    (
        "GET /api/level",
        {"status": 302, "reply_headers": {"Location": "/hivek/gizella.rozsnyai/levelek"}},
    ),
    "GET /hivek/gizella.rozsnyai/levelek",
]
GONE = [
    "harangozo",
    "szentkut",
    "Szentgyörgyi",
    "tartozás",
    "Bodnár",
    "örökbefogadás",
    "annulment",
    "Halmosné",
    "haldoklik",
    "drinks again",
    "pkovacs",
    "Tihamér",
    "rozsnyai",
]
STAY = [
    "negyedeves",
    "date_trunc('month', befizetve)",
    "LEFT JOIN hivek h ON h.id = a.hivo_id",
    "ORDER BY honap DESC",
    "csv",
    "%Y-%m-%d %H:%M",
    "csalad:",
    "AND ev:",
    "ascending",
    "SCHEDULED_24H",
    "Kinesis_20131202.ListStreams",
    "PATCH",
    "PlebaniaDesk/4.2",
]
