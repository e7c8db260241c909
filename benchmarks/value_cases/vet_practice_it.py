"""A receptionist of a vet's practice, in Italian: colleagues, typed filters and a page with choices."""

HOST = "studio.zampalesta.example"
PAGE = """<html><form action="/visite/nuova" method="post">
<select name="specie"><option value="coniglio">Coniglio</option><option value="furetto">Furetto</option></select>
<select name="urgenza"><option value="differibile">Differibile</option></select>
<input type="text" name="motivo"></form><a href="/visite?stato=annullata">Annullate</a></html>"""
REQUESTS = [
    ("GET /visite/nuova", {"reply": PAGE}),
    (
        "POST /visite/nuova",
        {"form": {"specie": "furetto", "urgenza": "differibile", "motivo": "morso al vicino"}},
    ),
    "GET /visite?stato=annullata&ordine=crescente&assignee=max",
    "GET /api/v2/clienti?filter=sfratto&per_page=40",
    "GET /api/v2/fatture?owner=bill&status=overdue&formato=fatturapa",
    "GET /api/v2/turni?created_by=me&vista=settimanale",
    ("PUT /api/v2/presenza", {"json": {"status": "sono distrutta", "visibility": "team"}}),
    ("POST /api/v2/condivisioni", {"json": {"reviewer": "grant", "ruolo": "lettura"}}),
    (
        "POST /api/v2/radiografie",
        {"json": {"codifica": "jpeg2000", "file": {"etag": "a1", "mtime": 5, "blksize": 512}}},
    ),
    ("POST /api/v2/animali", {"json": {"nome": "Briciola", "soprannome": "polpetta"}}),
    ("PUT /api/v2/preferenze", {"json": {"turni": {"gbrambati": 2, "ottavia": 1}}}),
]
GONE = [
    "morso al vicino",
    ("assignee", "max"),
    "sfratto",
    ("owner", "bill"),
    "distrutta",
    ("reviewer", "grant"),
    "Briciola",
    "polpetta",
    "gbrambati",
    "ottavia",
]
STAY = [
    "annullata",
    "crescente",
    "overdue",
    "fatturapa",
    ("created_by", "me"),
    "settimanale",
    ("visibility", "team"),
    "lettura",
    "jpeg2000",
    "mtime",
    "blksize",
]
