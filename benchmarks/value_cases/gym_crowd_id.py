"""Forty members of a gym, in Indonesian: 360 requests, with popular trainers and a few rare values late."""

HOST = "app.bugarku.example"
TRAINERS = ["wulan.prasetyo", "bagus.nugraha"]
COACHES = ["Dewi Anggraini", "Yusuf Hakim"]
REQUESTS = []
for member in range(40):
    sender = {"headers": {"Cookie": f"sid={member * 7919 + 104729:x}c4e1b7a90d35f2{member:02}"}}
    last = member == 39
    handle = "thunder" if last else f"anggota{member}x"
    order = "terlama" if member == 37 else ["terbaru", "populer"][member % 2]
    wanted = {36: "kehamilan", 38: "anorexia"}.get(member, ["yoga", "zumba"][member % 2])
    booking = {
        "paket": "TRIAL_14D" if member == 35 else "GOLD_12M",
        "instructor": COACHES[member % 2],
        "catatan": "baru operasi jantung" if last else "",
        "ulang": "30 18 * * 2,4",
    }
    REQUESTS += [
        ("GET /api/saya", {**sender, "reply": {"username": handle}}),
        (f"GET /api/kelas?sort={order}&lang={'jv-ID' if last else 'id-ID'}", sender),
        (f"GET /api/kelas/cari?q={wanted}", sender),
        (f"GET /api/pelatih/{TRAINERS[member % 2]}/jadwal", sender),
        (f"GET /api/papan?tab={handle if last else 'mingguan'}", sender),
        ("POST /api/pesanan", {**sender, "json": booking}),
        (f"GET /api/kemajuan/{handle}", sender),
        ("GET /api/cabang?owner=hartono", sender),
        (
            "POST /api/ulasan",
            {**sender, "json": {"comment": "he touched me" if last else "mantap"}},
        ),
    ]
GONE = [
    "prasetyo",
    "nugraha",
    "Anggraini",
    "Yusuf Hakim",
    "thunder",
    "anggota7x",
    "kehamilan",
    "anorexia",
    "jantung",
    "hartono",
    "touched me",
]
STAY = [
    "terbaru",
    "populer",
    "terlama",
    "jv-ID",
    "id-ID",
    "mingguan",
    "GOLD_12M",
    "TRIAL_14D",
    "30 18 * * 2,4",
    "jadwal",
    "kemajuan",
]
