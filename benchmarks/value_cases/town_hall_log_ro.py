"""A town hall's access log, in Romanian: residents' searches, officials in paths, files and report queries."""

FORMAT = "log"
BROWSER = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/131.0.0.0 Safari/537.36"
)
REQUESTS = []
for visitor in range(24):
    address, start = f"198.51.100.{visitor + 10}", visitor * 20
    order = "vechime" if visitor == 20 else ["data", "titlu"][visitor % 2]
    language = "hu-RO" if visitor == 9 else "ro-RO"
    REQUESTS += [
        (start, address, BROWSER, f"GET /anunturi?sort={order}&lang={language}"),
        (start + 3, address, BROWSER, "GET /consilieri/ilinca.dobrescu/program"),
        (start + 5, address, BROWSER, "GET /cereri?stare=IN_LUCRU_30Z&inspector=Radu Voiculescu"),
    ]
CLERK = "198.51.100.90"
REQUESTS += [
    (31, "198.51.100.11", BROWSER, "GET /cautare?q=evacuare"),
    (52, "198.51.100.12", BROWSER, "GET /cautare?q=restraining order"),
    (73, "198.51.100.13", BROWSER, "GET /cereri/noua?motiv=sotul ma bate"),
    (94, "198.51.100.14", BROWSER, "GET /fisiere/certificat handicap Ionut.pdf"),
    (115, "198.51.100.15", BROWSER, "GET /login/reset?raspuns=sunflower"),
    (136, "198.51.100.16", BROWSER, "GET /harta?punct=46.77121,23.62363&strat=EPSG:3857"),
    (200, CLERK, BROWSER, "GET /intern/sarcini/badger", "badger"),
    (203, CLERK, BROWSER, "GET /intern/export?format=xlsx&data=yyyy-MM-dd'T'HH:mm", "badger"),
    (
        206,
        CLERK,
        BROWSER,
        "GET /odata/Taxe?$filter=startswith(Nume,'Pătrașcu') and Rest gt 0",
        "badger",
    ),
    (209, CLERK, BROWSER, "GET /rest/dosare?nume=eq.Grigorescu&order=creat.desc", "badger"),
    (212, CLERK, BROWSER, "GET /intern/programari?cron=0 0 1 */3 *", "badger"),
]
GONE = [
    "dobrescu",
    "Voiculescu",
    "evacuare",
    "restraining",
    "ma bate",
    "handicap",
    "Ionut",
    "sunflower",
    "46.77121",
    "badger",
    "Pătrașcu",
    "Grigorescu",
    "198.51.100.90",
]
STAY = [
    "vechime",
    "titlu",
    "hu-RO",
    "IN_LUCRU_30Z",
    "EPSG:3857",
    "xlsx",
    "yyyy-MM-dd'T'HH:mm",
    "startswith(Nume,",
    "and Rest gt",
    "creat.desc",
    "0 0 1 */3 *",
    "consilieri",
]
