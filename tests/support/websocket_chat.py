"""A small stateful WebSocket chat on aiohttp, and a client that talks in it."""

import asyncio
import contextlib
import itertools
import secrets
import threading
import uuid

import aiohttp
from aiohttp import web


class Chat:
    """Each answer is preceded by `pushes` messages that nobody asked for."""

    def __init__(self, password, first_id, pushes):
        self.password, self.pushes, self.port = password, pushes, 0
        self.rooms, self.wire, self.compressed = {}, [], []
        self.refuses_posts = False
        self._tickets, self._seen = set(), set()
        self._ids = itertools.count(first_id)

    async def login(self, request):
        if (await request.json())["password"] != self.password:
            raise web.HTTPUnauthorized
        self._tickets.add(ticket := secrets.token_urlsafe(24))
        reply = web.json_response({"ticket": ticket})
        reply.set_cookie("sid", ticket[::-1])
        return reply

    async def talk(self, request):
        ticket = request.query.get("ticket", "")
        if ticket not in self._tickets or request.cookies.get("sid") != ticket[::-1]:
            raise web.HTTPUnauthorized
        socket = web.WebSocketResponse(heartbeat=5)
        await socket.prepare(request)
        self.compressed.append(bool(socket.compress))
        key = secrets.token_hex(16)
        await socket.send_json({"type": "welcome", "connection_token": key})
        async for message in socket:
            self.wire.append(
                message.data if isinstance(message.data, bytes) else message.data.encode()
            )
            for _ in range(self.pushes):
                await socket.send_json({"type": "presence", "online": len(self._tickets)})
            if message.type is aiohttp.WSMsgType.BINARY:
                continue
            if message.data == "ping":
                await socket.send_str("pong")
            elif answer := self._answer(message.json(), key):
                await socket.send_json(answer)
        return socket

    def _answer(self, message, key):
        kind, room = message["type"], self.rooms.get(message.get("room_id"))
        if kind == "create_room" and message["connection_token"] == key:
            self.rooms[number := next(self._ids)] = {"key": key, "posts": [], "typing": 0}
            return {"type": "room_created", "room": {"id": number}}
        ours = room and room["key"] == key
        if kind == "typing" and ours:
            room["typing"] += 1
            return None
        request_id = message.get("request_id")
        if kind == "post" and ours and request_id not in self._seen and not self.refuses_posts:
            self._seen.add(request_id)
            room["posts"].append(message["text"])
            return {"type": "posted", "request_id": request_id}
        return {"type": "error", "request_id": request_id}


async def _cancel_other_tasks():
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


@contextlib.contextmanager
def serving_app(app, tls=None):
    """Serve an aiohttp application from a thread. Yields its port."""
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app, shutdown_timeout=0.05)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield runner.addresses[0][1]
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        asyncio.run_coroutine_threadsafe(_cancel_other_tasks(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextlib.contextmanager
def running_chat(password, first_id=1, pushes=0, tls=None):
    chat, app = Chat(password, first_id, pushes), web.Application()
    app.add_routes([web.post("/login", chat.login), web.get("/chat", chat.talk)])
    with serving_app(app, tls) as chat.port:
        yield chat


async def _visit(chat, person):
    async def until(kind):
        while (message := await socket.receive_json())["type"] != kind:
            pass
        return message

    jar, url = aiohttp.CookieJar(unsafe=True), f"http://127.0.0.1:{chat.port}"
    async with aiohttp.ClientSession(url, cookie_jar=jar) as client:
        account = {"username": person.username, "password": chat.password}
        ticket = await (await client.post("/login", json=account)).json()
        async with client.ws_connect("/chat", params=ticket, compress=15) as socket:
            key = (await until("welcome"))["connection_token"]
            owner = {"email": person.email, "full_name": person.name}
            await socket.send_json({"type": "create_room", "connection_token": key, "owner": owner})
            room = (await until("room_created"))["room"]["id"]
            for text in (f"Send it to {person.street}, {person.city}", f"Card {person.card}"):
                await socket.send_json({"type": "typing", "room_id": room})
                post = {"room_id": room, "request_id": str(uuid.uuid4()), "text": text}
                await socket.send_json({"type": "post", **post})
                await until("posted")
            await socket.send_bytes(b"\xff\xd8\xff\xe0" + bytes(200) + person.name.encode())
            await socket.send_str("ping")
            while await socket.receive_str() != "pong":
                pass


def visit(chat, person):
    """`person` is from `tests.support.visitors`."""
    asyncio.run(_visit(chat, person))
