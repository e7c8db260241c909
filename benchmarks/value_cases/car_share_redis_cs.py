"""A car club's Redis, in Czech: the same key parts beside many ids, and drivers' handles among them."""

FORMAT = "redis"
REQUESTS = [
    *(["HGETALL", f"vozidlo:{number}:vybava"] for number in (41, 57, 63)),
    *(["LRANGE", f"ridic:{number}:rezervace", 0, 9] for number in (208, 311)),
    ["GET", "stanice:12:obsazenost"],
    ["ZCARD", "fronta:cekajici:dnes"],
    ["HSET", "ucet:208", "login", "jezevec", "stav", "pozastaveny", "tarif", "vikendovy"],
    ["GET", "relace:jezevec:opravneni"],
    ["GET", "relace:vydrysek:opravneni"],
    ["SADD", "skupina:9:clenove", "bohuslava", "p.vondracek"],
    ["HSET", "tiket:77", "owner", "mark", "status", "je mi zle", "priority", "high"],
    ["HSET", "tiket:78", "assignee", "max", "status", "open"],
    ["LPUSH", "hledani:208", "exekuce"],
    ["GET", "stitek:208:milenka"],
    ["HSET", "zamek:41", "podpis", "ed25519", "prenos", "lorawan"],
]
GONE = [
    "jezevec",
    "vydrysek",
    "bohuslava",
    "vondracek",
    ("owner", "mark"),
    ("assignee", "max"),
    "je mi zle",
    "exekuce",
    "milenka",
]
STAY = [
    "vybava",
    "rezervace",
    "obsazenost",
    "cekajici",
    "pozastaveny",
    "vikendovy",
    "opravneni",
    "clenove",
    "ed25519",
    "lorawan",
]
