"""A real Mosquitto on loopback, its own clients, and a device that stays connected."""

import json
import queue
import socket
import subprocess
from contextlib import suppress

from cns_bridge.integrations.mqtt import state
from cns_bridge.runtime import control
from tests.integrations.link.fleet import self_signed
from tests.support import PATIENCE, free_port, need, until


class Mosquitto:
    """`settings` are lines of its configuration. If `secure`, it wants TLS and a password."""

    def __init__(self, bus, *settings, secure=False):
        need("mosquitto", "mosquitto_pub")
        self.bus, self.port, folder = bus, free_port(), bus.path.parent
        self.login = ["-h", "127.0.0.1", "-p", self.port]
        access = ["allow_anonymous true"]
        if secure:
            self.cert, key = self_signed(folder)
            subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "users", "fleet", "hunter2"], check=True)
            access = [f"password_file {folder / 'users'}", f"certfile {self.cert}", f"keyfile {key}"]
            self.login += ["--cafile", self.cert, "-u", "fleet", "-P", "hunter2"]
        self.config = folder / "mosquitto.conf"
        lines = ["user root", "log_dest none", f"listener {self.port} 127.0.0.1", *access, *settings]
        self.config.write_text("\n".join(lines) + "\n")
        self.start()

    def start(self):
        def listens():
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return True

        self.process = self.bus.spawn("mosquitto", "-c", self.config)
        until(listens)

    def run(self, program, *arguments, input=None, qos=1):
        command = list(map(str, [program, *self.login, "-q", qos, *arguments]))
        return subprocess.run(command, input=input, capture_output=True, check=True, timeout=PATIENCE).stdout

    def publish(self, name, payload, *flags, qos=1):
        self.run("mosquitto_pub", "-t", name, "-s", *flags, input=payload, qos=qos)

    def retained(self, name):
        return self.run("mosquitto_sub", "-t", name, "-C", 1, "-N")


class Device:
    """A client that publishes quickly, and hears `filters`."""

    def __init__(self, broker, *filters):
        from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5

        self._heard, subscribed = queue.Queue(), []
        self.client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        self.client.on_message = lambda _, __, message: self._heard.put(message)
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        for one in filters:
            self.client.subscribe(one, qos=1)
        until(lambda: self.client.is_connected() and len(subscribed) == len(filters))

    def publish(self, name, payload, qos=1, retain=False):
        self.client.publish(name, payload, qos, retain).wait_for_publish(PATIENCE)

    def heard(self):
        return self._heard.get(timeout=PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.client.disconnect()
        self.client.loop_stop()


def configure_bridge(bus, port, subscribe=(), publish=(), settings=""):
    table = {"url": f"mqtt://127.0.0.1:{port}", "subscribe": list(subscribe), "publish": list(publish)}
    lines = (f"{key} = {json.dumps(value)}" for key, value in table.items())
    bus.configure("\n".join(["[mqtt]", *lines, settings]))
    control.prepare(bus.home)


def start_bridge(bus, **options):
    bus.start("mqtt", **options)
    until(lambda: not state.trouble(bus.home))
