"""A traveller books a ferry, in Greek: GraphQL, passengers, a card page, a message and an upload."""

HOST = "www.ploia-aigaiou.example"
SEARCH = 'query Trips { trips(class: DECK_ECONOMY_2, passenger: "Vlachopoulou", first: 10) { edges { node { id departsAt } } } }'
UPLOAD = (
    '--b\r\nContent-Disposition: form-data; name="kind"\r\n\r\nDISCOUNT_50\r\n'
    '--b\r\nContent-Disposition: form-data; name="file"; filename="disability card.jpg"\r\n'
    "Content-Type: image/jpeg\r\n\r\nxx\r\n--b--\r\n"
)
REQUESTS = [
    ("GET /api/me", {"reply": {"user": {"username": "seagull", "fullName": "Ελπίδα Καραντώνη"}}}),
    ("POST /graphql", {"json": {"operationName": "Trips", "query": SEARCH}}),
    "GET /api/wishlists/seagull-summer?currency=CHF&sortBy=-departure&view=compact",
    "GET /api/help?term=χημειοθεραπεία",
    "GET /api/help?keywords=deportation",
    (
        "POST /api/bookings",
        {
            "headers": {"Accept-Language": "el-GR,el;q=0.9", "Prefer": "respond-async, wait=10"},
            "json": {
                "passengers": [
                    {"onoma": "Stavros", "eponymo": "Mavridis", "dob": {"d": 3, "m": 11, "y": 1958}}
                ],
                "emergencyContact": "Rose Baker",
                "assistance": "he has dementia",
                "pinakida": "IKY-4821",
                "fareType": "flexible",
                "payment": "SEPA_DD_V2",
            },
        },
    ),
    (
        "POST /api/cards/verify",
        {"json": {"embossed": "E KARANTONI", "reminder": "olive", "flow": "CHALLENGE_3DS2"}},
    ),
    ("POST /api/documents", {"text": UPLOAD, "type": "multipart/form-data; boundary=b"}),
    ("POST /api/support/messages", {"json": {"subject": "funeral", "body": "πέθανε η μητέρα μου"}}),
    "GET /api/agents/fotini-drakou/offers?fields=id,price,cabin.type&api-version=7.1-preview.3",
    (
        "GET /api/timetable?format=EEE, d MMM yyyy&duration=PT4H30M",
        {"headers": {"Referer": "https://www.ploia-aigaiou.example/help?term=wheelchair"}},
    ),
]
GONE = [
    "seagull",
    "Καραντώνη",
    "Vlachopoulou",
    "χημειοθεραπεία",
    "deportation",
    "Stavros",
    "Mavridis",
    ("y", 1958),
    "Rose Baker",
    "dementia",
    "IKY-4821",
    "KARANTONI",
    "olive",
    "disability",
    "funeral",
    "μητέρα",
    "drakou",
    "wheelchair",
]
STAY = [
    "DECK_ECONOMY_2",
    "departsAt",
    "CHF",
    "-departure",
    "compact",
    "el-GR,el;q=0.9",
    "respond-async, wait=10",
    "flexible",
    "SEPA_DD_V2",
    "CHALLENGE_3DS2",
    "DISCOUNT_50",
    "id,price,cabin.type",
    "7.1-preview.3",
    "EEE, d MMM yyyy",
    "PT4H30M",
]
