"""[mqtt]. No message here repeats the URL, which may hold a password by mistake."""

import re
from dataclasses import dataclass, field

from cns_bridge.protocol.topics import check_pattern, check_topic
from cns_bridge.runtime.settings.checks import check_variable, parts_of

NAME = "mqtt"

_LEVEL = r"(\+|[^/+#\0]*)"
_FILTER = re.compile(rf"({_LEVEL}/)*({_LEVEL}|#)")


@dataclass(frozen=True)
class MqttSettings:
    """`subscribe` has MQTT's filters, and `publish` the bus's patterns. `names` gives a topic's MQTT name."""

    url: str
    username: str | None = None
    password_env: str | None = None
    ca_file: str | None = None
    subscribe: list[str] = field(default_factory=list)
    publish: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        parts = parts_of(self.url, "mqtt", "mqtts")
        if not parts or "@" in parts.netloc or parts.path.strip("/"):
            raise ValueError('url must be like "mqtt://host:1883" or "mqtts://host", with no password in it')
        if self.ca_file and parts.scheme != "mqtts":
            raise ValueError("ca_file needs a url that starts with mqtts://")
        check_variable("password_env", self.password_env, "password", "MQTT_PASSWORD")
        if self.password_env and not self.username:
            raise ValueError("password_env needs a username")
        for wanted in self.subscribe:
            if not (wanted and _FILTER.fullmatch(wanted)):
                raise ValueError(
                    f'subscribe: {wanted!r:.80} is not an MQTT filter, such as "sensors/+/level"'
                )
        for topic, name in self.names.items():
            if not name or re.search("[+#\0]", name):
                raise ValueError(f"names.{check_topic(topic)}: {name!r:.80} is not one MQTT topic")
        names = {check_topic(topic): name for topic, name in self.names.items()}
        vars(self).update(publish=list(map(check_pattern, self.publish)), names=names)
