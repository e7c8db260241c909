"""Captures of several trades and languages: what must go, and what must stay."""

import html
import json
import re
from datetime import date
from urllib.parse import quote, unquote_plus, urlencode

import pytest

from replaykit import import_captures
from tests.support.captures import combined
from tests.support.conversations import redis
from tests.support.importing import call, imported
from tests.support.private import FORM, on_the_wire, post, visitor, written


def get(target, *headers, **options):
    return call(f"GET {quote(target, '/?&=:,@$()*~[]')}", *headers, **options)


def form(path, **fields):
    return call(f"POST {path}", FORM, body=urlencode(fields))


def log(*visits):
    """Each visit is the list of targets of one person, after their name if they have one."""
    return "".join(
        combined(
            f"GET {quote(target, '/?&=:,@')} HTTP/1.1", client=f"203.0.113.{n + 1}", second=n
        ).replace(" - - ", f" - {'-' if visit[0][0] == '/' else visit[0]} ")
        for n, visit in enumerate(visits)
        for target in visit
        if target[0] == "/"
    )


OWNERS = [f"{name}{20 + n}" for n, name in enumerate(["meroselo", "tanukomi", "nidasome"] * 3)]
PHRASE = "bundle index orbit canyon velvet shrimp ladder oxygen tribe puzzle mango walnut".split()

# For each case: the capture, what must go, and what must stay. Both are separated by |.
CASES = {
    "first names that programs use as words": (
        [
            get("/a?owner=mark&assignee=me&to=bill&client=web"),
            get("/b?reviewer=python&reviewer=nightowl"),
            get("/users/grant"),
            get("/users/edit"),
            get("/users/page/2"),
            post("/c", {"seen_by_users": {"mark": 1, "nightowl": 2}}),
        ],
        "mark|bill|python|grant",
        "assignee: me|client: web|users/edit|users/page",
    ),
    "a first name that a crowd asks for": (
        log(*[["/a?assignee=max&client=web", "/members/mark"]] * 6),
        "max|mark",
        "web|members",
    ),
    "what people type into fields that are named as options are": (
        [
            get("/a?filter=divorce&name_filter=custody&status_filter=overdue"),
            get("/a?filter=unread&filter=flagged&filter=divorced"),
            get("/b?status=on hold&dept=Human Resources"),
            post("/c", {"status": "feeling low"}),
            post("/c", {"status": "heartbroken"}),
            get("/d", answer='<input name=category><select name=tier><option value="gold star">'),
            get("/e?category=eviction&tier=gold star"),
        ],
        "divorce|divorced|custody|feeling|heartbroken|eviction",
        "overdue|unread|flagged|on hold|Human Resources|gold star",
    ),
    "options under borrowed names, and words that programmers coined": (
        [
            post("/a", {"rolle": "lesen", "kolor": "zielony", "mood": "lonely", "track": "webvtt"}),
            post("/b", {"dist": {"shasum": 1}, "stat": {"blksize": 2}, "by": "jpage"}),
            post("/login", {"kdf": "argon2id", "hint": "tiger4me"}),
        ],
        "lonely|jpage|tiger4me",
        "lesen|zielony|webvtt|shasum|blksize|argon2id",
    ),
    "accounts named by an initial and a surname, in fields of any name": (
        [
            post("/api/v3/shares", {"zustaendig": "k.vogelhuber", "sortBy": "x.created"}),
            get("/odata/Staff?$expand=Contracten($select=Uren,Schaal)"),
        ],
        "vogelhuber",
        "x.created|Uren|Schaal",
    ),
    "people whom a crowd asks for, under names in other languages": (
        log(
            *[["/talks?relator=pcastellanos&colaborador=zorrito&hauptbearbeiter=dachsi&ui=kibana"]]
            * 6
        ),
        "castellanos|zorrito|dachsi",
        "kibana",
    ),
    "a Finnish invoicing app": (
        [
            get("/api/laskut?tila=avoin&järjestys=uusin&haku=avioero&sivu=2"),
            get("/api/laskut/4711/rivit"),
            get("/api/asetukset/ilmoitukset"),
            post(quote("/api/viestit"), {"otsikko": "potkut", "teksti": "soita minulle illalla"}),
            post("/api/tilaukset", {"toimitustapa": "nouto", "mitat": {"leveys": 3, "korkeus": 4}}),
        ],
        "avioero|potkut|soita|minulle",
        "laskut|avoin|uusin|rivit|asetukset/ilmoitukset|otsikko|nouto|leveys|korkeus|sivu",
    ),
    "a panel that offers again what was typed into it": (
        [
            get("/new", answer='<form><input name="v[domain]"><input name="v[fwdaddr]"></form>'),
            form("/new", **{"v[domain]": "velmora-quist.org", "v[fwdaddr]": "1"}),
            get("/pick", answer='<select name="domain"><option value="velmora-quist.org">'),
            get("/panel/client/v3/status"),
        ],
        "velmora",
        "fwdaddr|client/v3",
    ),
    "keys that are a version and a new name": (
        [
            call(
                "PUT /modules/velmora-quist",
                ("Content-Type", "application/json"),
                body=json.dumps({"versions": {"1.4.0": {}}, "files": {"velmora-quist.zip": [1]}}),
                status=201,
            )
        ],
        "velmora",
        "1.4.0",
    ),
    "a Turkish shop": (
        [
            get("/api/siparisler?durum=beklemede&ara=hamilelik"),
            post("/api/sepet/ekle", {"adet": 2, "hediye_notu": "seni seviyorum"}),
            post("/api/giris", {"kullanici": "zyilmaz", "şifre": "papatya", "gizli": "karabas"}),
            get("/api/profil/zyilmaz/yorumlar"),
        ],
        "hamilelik|seviyorum|zyilmaz|papatya|karabas",
        "siparisler|beklemede|sepet/ekle|hediye_notu|yorumlar",
    ),
    "a Japanese diary": (
        [
            get("/api/日記?並び順=新着&検索=離婚&種別=下書き"),
            post("/api/entries", {"本文": "会社を辞めたい", "気分": "絶望", "状態": "公開"}),
        ],
        "離婚|会社を辞めたい|絶望",
        "新着|下書き|公開|本文|気分",
    ),
    "a German tax office": (
        [
            get("/steuer/bescheide?sortierung=datum&suche=Insolvenz&ansicht=kompakt"),
            get("/dokumente/Scheidungsurteil.pdf"),
            form("/passwort-vergessen", haustier="Keks", lieblingszahl="777", sprache="de"),
            post("/antrag", {"geburt": {"tag": 19, "monat": 11, "jahr": 1984}, "schritt": 3}),
        ],
        "Insolvenz|Scheidungsurteil|Keks|lieblingszahl: .777|tag: 19|monat: 11|1984",
        "bescheide|kompakt|dokumente|passwort-vergessen|sprache: de|schritt: 3",
    ),
    "a birth date under names that nobody knows": (
        [post("/api/rekisteri", {"synt": {"pv": 23, "kk": 12, "vuosi": 1979}, "vaihe": 2})],
        "pv: 23|kk: 12|1979",
        "vaihe: 2",
    ),
    "a wallet": (
        [
            post("/api/restore", {"words": PHRASE, "network": "MAINNET", "path": "m/44"}),
            post("/api/send", {"memo": "rent", "speed": "PRIORITY_HIGH", "currency": "BTC"}),
            post("/api/cards", {"cvn": "377", "holder": "M STONE", "brand": "visa"}),
        ],
        "orbit|canyon|velvet|bundle|walnut|rent|377|STONE",
        "PRIORITY_HIGH|BTC|visa|MAINNET",
    ),
    "people whom only replies name": (
        [
            get("/api/team", answer={"members": ["nightowl", "b.quandt"], "tenant": "redbarn"}),
            get("/api/issue/7", answer={"owner": {"id": 3, "name": "firefly"}}),
            get("/me", answer='<meta name="user-login" content="kestrel"><p>Hello</p>'),
            get("/redbarn/boards?sort=nightowl&view=kanban"),
            get("/kestrel/stars", ("User-Agent", "Tracker/2.1 (firefly; Android 14)")),
            post("/api/shifts", {"slots": {"nightowl": 1, "quokka": 2}}),
        ],
        "nightowl|redbarn|firefly|kestrel|quokka",
        "boards|kanban|stars|Tracker/2.1|Android 14|slots",
    ),
    "things that people named": (
        [
            get("/api/lists", answer=[{"id": "k81723", "title": "escape"}, {"id": "k55102"}]),
            get("/api/lists/k81723"),
            get("/tags/bankruptcy"),
            get("/search/eviction"),
            get("/blog/why-i-left-my-husband"),
            post("/api/folders", {"name": "custody", "color": "teal"}),
            get("/api/folders/custody"),
            post("/api/upload", {"source": "scanner", "file": "DIVORCE_PAPERS.pdf"}),
        ],
        "escape|bankruptcy|eviction|husband|custody|DIVORCE",
        "teal|scanner|lists|folders",
    ),
    "routes that no dictionary has": (
        [
            get("/api/v1/namespaces/default/configmaps"),
            get("/zabbix/api/v2/hostgroups/12/templateids"),
            get("/api/settings/filterable-attributes"),
            post("/api/orders/12/unhold", {}),
            post("/usuarios/entrar", {}),
            post("/twirp/shop.v1.CartService/AddItem", {}),
            get("/.well-known/openid-configuration"),
            get("/user/bestellungen"),
        ],
        "",
        "configmaps|zabbix/api/v2/hostgroups|templateids|filterable-attributes|unhold|entrar"
        "|twirp/shop.v1.CartService/AddItem|.well-known/openid-configuration|bestellungen",
    ),
    "queries": (
        [
            get("/a?$filter=contains(LastName,'Quandt') and Status eq 'Open'&$orderby=Due desc"),
            get("/b?jql=project = OPS AND assignee = nightowl ORDER BY created DESC"),
            get("/c?q=lawyer AND status:open AND from:kestrel"),
            get("/d?filter=age=gt=30;city==Leeds"),
            post("/e", {"expr": 'histogram_quantile(0.95, rate(rpc_bucket{user="firefly"}[1m]))'}),
            post("/f", {"sql": "select o.id from orders o where o.note = 'gift' limit 50"}),
            post("/g", {"cypher": "MATCH (p:Person {name: 'Ottilie'})-[:KNOWS]->(f) RETURN f"}),
            post("/h", {"policy": 'permit(principal == User::"quokka", action, resource);'}),
            post("/i", {"spl": "index=web status=500 | stats count by host"}),
            post("/j", {"rule": "request.auth.uid == resource.data.owner && size(tags) < 5"}),
        ],
        "Quandt|nightowl|lawyer|kestrel|Leeds|firefly|gift|Ottilie|quokka",
        "contains(LastName,|Status eq 'Open'|Due desc|project = OPS AND assignee|ORDER BY created"
        "|AND status:open AND from:|city==|histogram_quantile(0.95, rate(rpc_bucket{user=|[1m]))"
        "|select o.id from orders o where o.note =|limit 50|MATCH (p:Person {name:"
        "|-[:KNOWS]->(f) RETURN f|permit(principal == User::|action, resource)|stats count by host"
        "|request.auth.uid == resource.data.owner && size(tags) < 5",
    ),
    "prose that looks like a query": (
        [
            post("/a", {"x": "select the lawyer from my list, please"}),
            post("/b", {"x": "Divorce: call mother (urgent)"}),
            post("/c", {"x": "sorry = never enough for the mess that happened"}),
            post("/d", {"html": '<p class="lead">quit <b>tomorrow</b><br>bye&nbsp;boss</p>'}),
        ],
        "lawyer|divorce|mother|urgent|sorry|mess|quit|tomorrow|boss",
        "<p class=|<b>|</b><br>|&nbsp;",
    ),
    "notes and searches with one sign of code": (
        [
            get("/a?q=bailiff(tuesday)&search=eviction > rent"),
            post("/b", {"note": "pregnant=yes", "message": "URGENT_LAWYER"}),
            get("/c?query=count(orders)&name=API_KEY"),
        ],
        "bailiff|tuesday|eviction|pregnant|lawyer",
        "API_KEY|count(orders)",
    ),
    "operands after their operator": (
        [
            get("/a?nimi=eq.Grigorescu&syy=not.eq.bankruptcy&kuka=in.(Lindqvist,Oyelaran)"),
            get("/b?status=eq.overdue&kuka=is:Brandvold&ei=neq.Halvorsen"),
            post("/c", {"sql": "SELECT * FROM t WHERE b = $x$Ferreiro$x$"}),
        ],
        "Grigorescu|bankruptcy|Lindqvist|Oyelaran|Brandvold|Halvorsen|Ferreiro",
        "nimi=eq.|not.eq.|in.(|eq.overdue",
    ),
    "an operand that a crowd sends": (
        log(*[["/a?vastuu=eq.Priya Natarajan&tila=eq.avoin&poistettu=is.null&n=eq.5"]] * 6),
        "Natarajan",
        "eq.avoin|is.null|eq.5",
    ),
    "an aggregation before its labels, and a range of years": (
        [
            get("/a?query=sum by (room) (rate(door_total[15m]))"),
            post("/b", {"query": 'family:"Bodnar" AND year:[2019 TO 2024]'}),
        ],
        "Bodnar",
        "sum by (room) (rate(door_total[15m]))|AND year:[2019 TO 2024]",
    ),
    "number plates in fields of any name": (
        [post("/a", {"p": "IKY-4821", "r": "AB12CDE", "s": "KX-481-ZD", "t": "AES-256"})],
        "IKY-4821|AB12CDE|KX-481-ZD",
        "AES-256",
    ),
    "handles in capitals, in cookies and in forms that replies give": (
        [
            get("/api/me", answer={"username": "Moonbeam", "tenant": "Harborview"}),
            get("/api/a", sets=[("Set-Cookie", "username=foxglove; Path=/")]),
            get("/api/b", answer="username=nightjar&ok=1"),
            get("/api/texts", answer={"login": "Anmelden", "password": "Kennwort"}),
            *(get(f"/{word}/items") for word in ("Moonbeam", "foxglove", "nightjar", "Anmelden")),
            get("/api/Harborview/items"),
        ],
        "Moonbeam|Harborview|foxglove|nightjar",
        "/Anmelden/items",
    ),
    "constants": (
        [
            post(
                "/a",
                {
                    "state": "AWAITING_3DS", "schedule": "0 9 * * MON-FRI", "every": "PT15M",
                    "pattern": "dd.MM.yyyy HH:mm", "strftime": "%Y-%m-%d", "reason": "NO_SHOW",
                    "scope": "openid https://www.googleapis.com/auth/drive.readonly",
                    "worker": "Reports::NightlyJob", "apiVersion": "networking.k8s.io/v1",
                    "children": ["__PAGE__", "refresh"],
                    "tz": "Europe/Berlin", "grant_type": "urn:ietf:params:oauth:grant-type:jwt",
                },
            ),
            get("/b?scope=repo:status user:email offline_access&v=v2beta1&sort=-created_at"),
        ],
        "",
        "AWAITING_3DS|0 9 * * MON-FRI|PT15M|dd.MM.yyyy HH:mm|%Y-%m-%d|NO_SHOW|Reports::NightlyJob"
        "|https://www.googleapis.com/auth/drive.readonly|networking.k8s.io/v1|Europe/Berlin"
        "|urn:ietf:params:oauth:grant-type:jwt|repo:status user:email offline_access|v2beta1"
        "|__PAGE__|refresh",
    ),
    "what the app vouches for": (
        [
            call(
                "GET /app.js",
                sets=[("Content-Type", "text/javascript")],
                answer='go("/boards/"+x, {skin: "quibble"})',
            ),
            get("/form", answer='<input type="radio" name="crust" value="stuffed">'),
            get("/openapi.json", answer={"dough": {"enum": ["sourdough", "rye"]}}),
            post("/order", {"skin": "quibble", "crust": "stuffed", "dough": "rye", "x": "lonely"}),
        ],
        "lonely",
        "quibble|stuffed|rye",
    ),
    "searches in a shop that anyone can browse": (
        [
            get("/", answer='<a href="/login">In</a><a href="/p/1">Storm lantern</a>'),
            get("/search?q=lantern"),
            get("/search?q=crutches", answer='<a href="/login">In</a><a href="/p/2">Crutches</a>'),
            get("/mine", answer='<a href="/logout">Out</a><a href="/f/3">Custody</a>'),
            get("/search?q=custody"),
        ],
        "crutches|custody",
        "q: lantern",
    ),
    "a crowd's options and people": (
        log(
            *[["/@kestrel/posts", "/list?sort=price&lang=en&vastuu=Priya Natarajan"]] * 12,
            *[["/list?sort=oldest&lang=fr-CA&reviewer=nightowl", "/staff/Zdenka.Vrabec"]] * 2,
            *[["/list?sort=price&reviewer=firefly", "/users/quokka/likes"]] * 6,
        ),
        "kestrel|Natarajan|nightowl|firefly|quokka|Vrabec",
        "posts|oldest|fr-CA|price|likes",
    ),
    "one phone on many addresses": (
        "".join(
            combined("GET /notes?q=divorce HTTP/1.1", client=f"172.58.{n}.9", second=70 * n,
                     agent="Notes/2.1 (iPhone; iOS 17.4)")
            for n in range(7)
        ),
        "divorce",
        "notes",
    ),
    "popular owners who are the log's users": (
        log(*([owner, *(f"/repos/{o}/tools/issues" for o in OWNERS[:3])] for owner in OWNERS)),
        "meroselo|tanukomi|nidasome",
        "repos|issues",
    ),
    "popular owners whom another route names": (
        log(*[["/repos/meroselo/tools", "/repos/issues/search"]] * 9, ["/users/meroselo/repos"]),
        "meroselo",
        "repos/issues/search",
    ),
    "a user's name before a value in a reply": (
        [
            get("/api/user", answer={"login": "alice20"}),
            get("/api/x", answer={"items": [{"full": "alice20/fern-walnut7"}, {"full": "a/b"}]}),
            get("/api/y?repo=fern-walnut7"),
        ],
        "alice20",
        "",
    ),
}  # fmt: skip


def spaced(capture):
    """One request every two seconds."""
    for second, entry in enumerate(capture if isinstance(capture, list) else ()):
        entry["startedDateTime"] = f"2025-03-01T12:00:{2 * second:02}.000Z"
    return capture


def readings(text):
    plain = text.replace("''", "'").replace('\\"', '"')
    plain = re.sub(r"\\u([0-9a-f]{4})", lambda found: chr(int(found[1], 16)), plain)
    return "\n".join([text, plain, html.unescape(unquote_plus(plain))])


@pytest.mark.parametrize(("capture", "gone", "stay"), CASES.values(), ids=CASES)
def test_private_words_go_and_the_apps_stay(tmp_path, capture, gone, stay):
    imported(tmp_path, spaced(capture))
    everything = readings(written(tmp_path))
    (tmp_path / "w.review.json").unlink()
    sent = readings(written(tmp_path))
    leaked = [
        w for w in gone.split("|") if w and re.search(rf"(?<![a-z]){w.lower()}\b", everything)
    ]
    lost = [word for word in stay.split("|") if word.lower() not in sent]
    assert not leaked + lost, f"leaked {leaked}, lost {lost}"


def test_a_word_in_redis_keys_stays_if_several_records_have_it(tmp_path):
    keys = ["vozidlo:41:vybava", "vozidlo:57:vybava", "znacka:41:rozvodak", "znacka:57:zaletnik"]
    (tmp_path / "in.pcap").write_bytes(redis(*(t for key in keys for t in (f"GET {key}", "a"))))
    import_captures([tmp_path / "in.pcap"], tmp_path / "w.yaml")
    assert (
        re.findall("vybava|rozvodak|zaletnik", (tmp_path / "w.yaml").read_text()) == ["vybava"] * 2
    )


HEADERS = {
    "X-Forwarded-Proto": "https",
    "X-Forwarded-Port": "8443",
    "X-Forwarded-Scheme": "https",
    "X-Forwarded-Ssl": "on",
    "X-Forwarded-Prefix": "/zabbix",
    "X-Forwarded-Host": "www.quibble.example",
    "SOAPAction": '"http://tempuri.org/IOrders/GetOrder"',
    "X-Amz-Target": "AWSCognitoIdentityProviderService.InitiateAuth",
    "Content-Range": "bytes 0-524287/2000123",
    "Prefer": "odata.maxpagesize=250",
    "Accept": 'application/vnd.api+json; ext="https://jsonapi.org/ext/atomic", '
    "multipart/mixed; deferSpec=20220824",
}


@pytest.mark.parametrize("people", [1, 6])
def test_headers_that_select_an_operation_or_describe_the_hop_arrive(tmp_path, people):
    capture = [get("/a", *HEADERS.items(), visitor(n), at=n) for n in range(people)]
    head = on_the_wire(tmp_path, capture)[0].head.decode()
    assert [name for name, value in HEADERS.items() if f"{name}: {value}\r\n" not in head] == []


def test_a_proxys_header_loses_the_client_and_keeps_the_scheme(tmp_path):
    (seen,) = on_the_wire(tmp_path, [get("/a", ("Forwarded", "for=81.2.69.142;proto=https"))])
    assert re.search(rb"Forwarded: for=(?!81\.2\.69)[\d.]+;proto=https\r", seen.head)


def test_the_parts_of_a_birth_date_still_make_a_date(tmp_path):
    body = {"birthday": {"day": 31, "month": 12, "year": 1987}}
    arrived = json.loads(on_the_wire(tmp_path, [post("/join", body)])[0].body)["birthday"]
    assert date(**arrived) < date(1987, 1, 1)
    assert arrived["day"] != 31
    assert arrived["month"] != 12


def test_import_says_which_fields_it_replaced_for_want_of_evidence(tmp_path):
    (warning,) = imported(tmp_path, [get("/a?crust=stuffed&q=lonely")]).account.warnings
    assert warning.startswith("Nothing shows whether query.crust held")
