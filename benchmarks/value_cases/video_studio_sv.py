"""An editor publishes a film and a plug-in, in Swedish: codecs, key derivation and nested manifests."""

HOST = "klipp.norrsken.example"
REQUESTS = [
    (
        "POST /api/v1/inloggning",
        {"json": {"epost": "tuva@brevduva.se", "lösenord": "kanelbulle", "kdf": "pbkdf2"}},
    ),
    ("POST /api/v1/vault/unlock", {"json": {"cipher": "chacha20", "ledtråd": "mormor"}}),
    (
        "GET /api/v1/filmer/412",
        {"reply": {"id": 412, "läge": "granskning", "spår": [{"behållare": "matroska"}]}},
    ),
    ("POST /api/v1/filmer/412/export", {"json": {"behållare": "matroska", "video": "av1"}}),
    "GET /api/v1/filmer/412/undertexter.ttml",
    "GET /api/v1/filmer/412/text?undertext=ttml&ljud=eac3&sortering=nyast",
    "GET /api/v1/filmer?filter=skilsmässa&läge=granskning",
    "GET /api/v1/filmer?filter=archived&author=page",
    ("PUT /api/v1/profil", {"json": {"status": "ledsen idag", "tema": "dark"}}),
    ("PUT /api/v1/rum/7", {"json": {"state": "missing mum", "member": "mac"}}),
    (
        "PUT /api/v1/paket/textning",
        {
            "json": {
                "dist": {"shasum": "0a", "unpackedSize": 900},
                "engines": {"deno": "2.1.0"},
                "gränser": {"maxbredd": 1920, "bildtakt": 25},
            }
        },
    ),
    ("POST /api/v1/röster", {"json": {"poäng": {"vrangstrupe": 3, "lillemor": 5}}}),
    ("POST /api/v1/rum", {"json": {"smeknamn": "snuttis88"}}),
]
GONE = [
    "brevduva",
    "kanelbulle",
    "mormor",
    "skilsmässa",
    ("author", "page"),
    "ledsen",
    "missing mum",
    ("member", "mac"),
    "vrangstrupe",
    "lillemor",
    "snuttis88",
]
STAY = [
    "pbkdf2",
    "chacha20",
    "matroska",
    "av1",
    ("undertext", "ttml"),
    "eac3",
    "nyast",
    "granskning",
    "archived",
    ("tema", "dark"),
    "shasum",
    "unpackedSize",
    "maxbredd",
    "bildtakt",
]
