"""A household's hub, in Korean and English: PromQL, LogQL, schedules, named devices and a door code."""

HOST = "hub.uri-jip.example"
MEMBERS = {
    "members": [
        {"login": "dalbit", "displayName": "박서윤", "role": "owner"},
        {"login": "pepper", "displayName": "박도현", "role": "guest"},
    ]
}
REQUESTS = [
    ("GET /api/household", {"reply": MEMBERS}),
    "GET /api/presence/pepper?window=last_7d&locale=ko-KR",
    'GET /prom/api/v1/query_range?query=sum by (room) (rate(door_open_total{person="dalbit"}[15m]))&step=30s',
    'GET /prom/api/v1/query?query=histogram_quantile(0.95, rate(zigbee_rtt_bucket{owner="Haneul Seok"}[5m]))',
    'GET /loki/api/v1/query_range?query={job="doorbell"} |= "bailiff" | json&direction=backward',
    "GET /api/clips?q=전남편",
    "GET /api/clips?find=babysitter&quality=1080p",
    (
        "POST /api/automations",
        {
            "json": {
                "name": "insulin reminder",
                "cron": "*/20 6-22 * * 1,3,5",
                "repeat": "FREQ=WEEKLY;BYDAY=MO,WE",
                "say": "할머니 약 드세요",
                "trigger": "MOTION_ZONE_2",
                "timeFormat": "HH:mm:ss",
                "home": {"lat": 37.51234, "lng": 127.10456},
            }
        },
    ),
    ("PATCH /api/devices/18", {"json": {"label": "nursery", "protocol": "zigbee"}}),
    (
        "POST /api/locks/4/keys",
        {"json": {"holder": "Jiwoo", "phrase": "marble", "digits": "480915"}},
    ),
    (
        "POST /oauth/token",
        {"form": {"grant_type": "client_credentials", "scope": "devices:read scenes:write"}},
    ),
    (
        "GET /media/clips/77.mp4",
        {"headers": {"Range": "bytes=1048576-2097151", "X-Forwarded-Proto": "https"}},
    ),
    ("POST /api/share", {"json": {"access": {"minseo.kwak": "viewer"}}}),
]
GONE = [
    "dalbit",
    "pepper",
    "박서윤",
    "Haneul",
    "bailiff",
    "전남편",
    "babysitter",
    "insulin",
    "할머니",
    "37.51234",
    "127.10456",
    "nursery",
    "Jiwoo",
    "marble",
    "480915",
    "minseo",
]
STAY = [
    "last_7d",
    "ko-KR",
    "sum by (room) (rate(door_open_total{person=",
    "[15m]",
    "histogram_quantile(0.95, rate(zigbee_rtt_bucket{owner=",
    "| json",
    "backward",
    "1080p",
    "*/20 6-22 * * 1,3,5",
    "FREQ=WEEKLY;BYDAY=MO,WE",
    "MOTION_ZONE_2",
    "HH:mm:ss",
    "client_credentials",
    "devices:read scenes:write",
    "bytes=1048576-2097151",
]
