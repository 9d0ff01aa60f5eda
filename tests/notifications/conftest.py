"""A mail server and a webhook on loopback, which record what they receive."""

import email
import email.policy
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller

from chandlery.notifications.outbox import Message


class Webhook(ThreadingHTTPServer):
    secret = "s3cr3t-t0ken"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), WebhookHandler)
        self.url = f"json://127.0.0.1:{self.server_port}/{self.secret}"
        self.messages = []
        self.status = 200
        self.request_count = 0
        self.may_respond = threading.Event()
        self.may_respond.set()


class WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.request_count += 1
        self.server.may_respond.wait(60)
        if self.server.status == 200:
            self.server.messages.append(Message(payload["title"], payload["message"]))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Mailbox:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"mailto://127.0.0.1:{self.port}?from=survey@example.org&to=team@example.org"
        self.messages = []

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        body = "\n".join(mail.get_body(("plain",)).get_content().splitlines())
        self.messages.append(Message(str(mail["Subject"]), body))
        return "250 OK"


@pytest.fixture
def webhook():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.may_respond.set()
        server.shutdown()


@pytest.fixture
def mailbox():
    mailbox = Mailbox()
    controller = Controller(
        mailbox, "127.0.0.1", mailbox.port, server_hostname="localhost", ready_timeout=60
    )
    controller.start()
    yield mailbox
    controller.stop()
