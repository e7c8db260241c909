"""Many visitors of a job board, in Turkish: a filter that takes both choices and typed text."""

FORMAT = "log"
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/{}.0.0.0 Safari/537.36"
EVERYONE = [
    "GET /ilanlar?sıralama=yeni&calisma=tamzamanli&filter=remote",
    "GET /ilanlar?sıralama=yeni&calisma=yarizamanli&filter=remote",
    "GET /basvurular?owner=me&durum=beklemede",
    "GET /gorusmeler?reviewer=mark",
]
ONE_EACH = [
    "GET /ilanlar?sıralama=eski&calisma=stajyer&filter=remote",
    "GET /ilanlar?sıralama=yeni&calisma=stajyer&filter=hamile",
    "GET /ilanlar?sıralama=maas_azalan&calisma=stajyer&filter=sabıkalı",
    "GET /ilanlar?sıralama=yeni&calisma=tamzamanli&filter=bankruptcy",
    "GET /basvurular?owner=max&durum=reddedildi",
    "GET /basvurular?owner=me&durum=kovuldum bugün",
    "GET /profil/guncelle?status=hate mondays",
    "GET /ozgecmis/indir?bicim=odt&imza=sha3",
    "GET /ozgecmis/indir?bicim=epub3&imza=blake2b",
    "GET /ilanlar/ara?kelime=tazminat",
]
REQUESTS = [
    (30 * n + at, f"198.51.100.{40 + n}", AGENT.format(110 + n), line)
    for n in range(18)
    for at, line in enumerate(EVERYONE + ONE_EACH[n : n + 1])
]
GONE = [
    ("reviewer", "mark"),
    "hamile",
    "sabıkalı",
    "bankruptcy",
    ("owner", "max"),
    "kovuldum",
    "hate mondays",
    "tazminat",
]
STAY = [
    "remote",
    "tamzamanli",
    "eski",
    "stajyer",
    "maas_azalan",
    "reddedildi",
    "beklemede",
    "odt",
    "epub3",
    "blake2b",
]
